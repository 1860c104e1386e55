"""Tables and task files, as people and their programs save them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dipserve_models.task import TaskError, parse_task
from dipserve_store.formats import decode_task

TABLE = [[0.25, -1.5, 3000], [1e-5, 2, 4.125]]
RAMP = np.add.outer(range(6), range(5))
PLAIN = "0.25,-1.5,3000\n1e-05,2,4.125\n"
SAME_TABLE = {
    "Windows": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Unicode text": PLAIN.replace(",", "\t").encode("utf-16"),
    "heading in cp1252": ("a µV,b µV,c µV\n" + PLAIN).encode("cp1252"),
    "title": "Run 12 of 2 May\n\n,,\nx,y,z\n" + PLAIN + ",,\n\n",
    "old Mac": PLAIN.replace("\n", "\r"),
    "comments": "# gain, 2\n%%%\n" + PLAIN + "####\n",
    "decimal commas": "0,25;-1,5;3000\n1E-05;2;4,125",
    "decimal commas and spaces": "0,25 -1,5 3000\n1E-05 2 4,125",
    "quoted decimal commas": '"0,25","-1,5",3000\n"1,0E-05",2,"4,125"',
    "aligned": "   0.25   −1.5   3.0e+03\n  1e-05      2     4.125\n",
    "spaced": "0.25, -1.5, 3000,\n1e-05, 2, 4.125,\n",
    "pandas": ",0,1,2\n0,0.25,-1.5,3000\n1,1e-05,2,4.125\n",
    "pandas without index": "0,1,2\n" + PLAIN,
    "R": '"","V1","V2","V3"\n"1",0.25,-1.5,3000\n"2",1e-05,2,4.125\n',
    "pandas with a named index": "y,0,1,2\n0,0.25,-1.5,3000\n1,1e-05,2,4.125\n",
    "a slice of pandas": ",8,9,10\n8,0.25,-1.5,3000\n9,1e-05,2,4.125\n",
    "filtered pandas": ",a,b,c\n7,0.25,-1.5,3000\n3,1e-05,2,4.125\n",
    "R's table": '"V1" "V2" "V3"\n"1" 0.25 -1.5 3000\n"2" 1e-05 2 4.125\n',
    "a slice of R's table": '"V1" "V2" "V3"\n"4" 0.25 -1.5 3000\n"9" 1e-05 2 4.125\n',
    "a stray quote": '"Run 5\n' + PLAIN,
    "footer": PLAIN + "\nEnd of data\nSaved by Ann, on 2 May\n",
    "double spacing": PLAIN.replace("\n", "\r\r\n"),
    "margins": ",a,b,c,\n,0.25,-1.5,3000,\n,1e-05,2,4.125,\n",
    "heading on two lines": '"a\n(mV)",b,c\n' + PLAIN,
    "notes": "name,a,b,c,note\ntop,0.25,-1.5,3000,checked\nlow,1e-05,2,4.125,\n",
}


@pytest.fixture
def table(tmp_path):
    def table(text):
        (tmp_path / "a.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "a.csv"

    return table


@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_table_reads_the_same_in_every_form(form, table, load):
    assert_array_equal(load(table(SAME_TABLE[form]))["data"], np.array(TABLE), strict=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#N/A,,NaN\n1,2,3\n", [[np.nan] * 3, [1, 2, 3]]),
        ("volts\nn/a\n2.5\n", [[np.nan], [2.5]]),
        ("a,b,c\n1,2,\n3,4,\n", [[1, 2, np.nan], [3, 4, np.nan]]),
        ("\n1.5\n\n2.5\n3.5\n\n", [[1.5], [np.nan], [2.5], [3.5]]),
        ("1.5\r\r\n2.5\r\r\n3.5\r\r\n", [[1.5], [2.5], [3.5]]),
        ('""\n2.5\n""\n', [[np.nan], [2.5], [np.nan]]),
        ("5,3,4\n,,\n7,1,2\n", [[5, 3, 4], [np.nan] * 3, [7, 1, 2]]),
        (",3,4\n,1,2\n", [[np.nan, 3, 4], [np.nan, 1, 2]]),
        ("3,4,\n1,2,\n8,5,\n", [[3, 4, np.nan], [1, 2, np.nan], [8, 5, np.nan]]),
        (",2,3\n4,5,6\n7,8,9\n", [[np.nan, 2, 3], [4, 5, 6], [7, 8, 9]]),
        ("1,2,3\n4,5,6\n", [[1, 2, 3], [4, 5, 6]]),
        ("".join(f"{n} {n + 1} {n + 2} {n + 3} {n + 4}\n" for n in range(6)), RAMP),
        ('"488,1"\n"64,05"\n', [[488.1], [64.05]]),
        ("488,1 640,5\n501,9 100,0\n", [[488.1, 640.5], [501.9, 100]]),
        ("1+2i,3\n-0.5i,4-1e-3i\n", [[1 + 2j, 3], [-0.5j, 4 - 0.001j]]),
        ("i,j\n1,2\n", [[1, 2]]),
    ],
)
def test_missing_and_complex_cells(text, expected, table, load):
    assert_array_equal(load(table(text))["data"], expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#DIV/0!,2,3\n4,5,6\n", "'#DIV/0!' on line 1, column 1"),
        ("1,2,3\n####,5,6\n", "'####' on line 2, column 1"),
        ("(1.5)\n2\n", "'(1.5)' on line 1"),
        ("1,oops\n2,3\n", "'oops' on line 1, column 2"),
        ("1,234;5\n2,345;6\n", "decimals or thousands"),
        ("1.234;5;6\n2.345;6;7\n", "decimals or thousands"),
        ("1.234,5;6\n7;8\n", "decimals or thousands"),
        ("0,25\n-0,5\n1,75\n", "one number or two"),
        ("0,25\n3\n1,75\n", "1 value(s) on line 2"),
        ("0,1,2\n7,8,9\n", "headings or values"),
        ("1,2,3\n0.5,8,9\n", "headings or values"),
        ("400,410,420,430,440\n5,3,8,1,2\n", "headings or values"),
        (",0.1,0.2,0.4,0.8\n1.5,3,8,1,2\n2.5,7,1,4,2\n", "headings or values"),
        ("0\n0.5\n0.1\n0.7\n0.2\n0.9\n", "headings or values"),
        ("pixel,counts\n1,7\n2,3\n3,9\n4,1\n5,5\n", "row numbers or values"),
        ("488,1\n64,0\n501,9\n", "one number or two"),
        ("1.5\noverload\n2.5\n", "'overload' on line 2"),
        ("5,3,4\n6,1,oops\n", "'oops' on line 2, column 3"),
        ("top,5,3\nlow,1,4\nTotal,6,7\n", "'Total' on line 3"),
        ("a,b\n", "no row of numbers"),
        (b"\x93NUMPY\x01\0\0\0", "binary"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(text, cause, table, refusal):
    assert cause in refusal(table(text))


YAML = """\
instrument:
  kind: mri
  kspace: scan.mat#DATA  # a comment
  centered: no
  mask:
noise: {sigma: 1e-3}
seed: 010
labels: {sample: 007, day: 2024-01-02, country: NO, name: Zoë}
"""
JSON = """{"instrument": {"kind": "mri", "kspace": "scan.mat#DATA", "centered": false},
"noise": {"sigma": 0.001}, "seed": 10,
"labels": {"sample": "007", "day": "2024-01-02", "country": "NO", "name": "Zoë"}}"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("text", "name"), [(YAML, "t.YML"), (YAML, ""), (JSON, "t.json"), (JSON, ""), (JSON, "t.yaml")]
)
def test_a_task_reads_the_same_in_every_form(text, name, encoding):
    task = parse_task(decode_task(text.replace("\n", "\r\n").encode(encoding), name))
    assert task == parse_task(decode_task(JSON.encode(), "t.json"))
    assert (task.seed, task.labels["sample"], task.instrument.centered) == (10, "007", False)


@pytest.mark.parametrize(
    ("data", "name", "cause"),
    [
        (b" \n", "t.json", "t.json is empty"),
        (b'{"seed": 1,\n}', "t.json", "line 2"),
        (b'{"seed": 1, "seed": 2}', "t.json", "'seed' is given 2 times"),
        (b"seed: 1\nseed: 2", "t.yaml", "'seed' is given 2 times"),
        (b"a:\n\tb: 1", "t.yaml", "line 2"),
        (b"a: !!python/name:os.getcwd", "t.yaml", "constructor"),
        ("\nname: Zoë".encode("cp1252"), "t.yaml", "not UTF-8 text, at line 2"),
        (b"[" * 5000, "t.json", "not valid"),
        (b"a: \x01", "t.yaml", "not valid"),
    ],
)
def test_a_broken_task_file_is_refused_with_its_cause(data, name, cause):
    with pytest.raises(TaskError, match=cause):
        decode_task(data, name)
