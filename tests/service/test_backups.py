"""`dipserve backup` and `dipserve restore`."""

import json
import shutil
import stat

import numpy as np
import pytest

from dipserve_store import jobs, keys, lifecycle, outputs, uploads
from dipserve_store.backups import manifest, saving
from dipserve_store.backups.restoring import restore
from dipserve_store.clearing import clear_deleted_jobs
from dipserve_store.database import Database
from dipserve_store.errors import Conflict, StoreError
from dipserve_store.files import open_files
from dipserve_store.keys import LOCAL_USER
from dipserve_store.settings import Settings
from tests.support.api import Api, npy, ok, small_task
from tests.support.disks import small_disk
from tests.support.service import Deployment
from tests.support.stored_data import KEPT, digest
from tests.support.stored_jobs import stored_result

IMAGE = np.random.default_rng(0).random((600, 600))


def test_a_backup_made_while_a_series_runs_restores_and_goes_on(lab, new_stack, tmp_path):
    api = lab.alice
    done = api.ended(api.submit(small_task(steps=16, labels={"kept": "yes"})))
    upload = api.upload("calibration.npy", npy(IMAGE))
    task = small_task(steps=900_000)
    kspace = task["instrument"]["kspace"]
    task["instrument"] |= {"kspace": np.stack([kspace] * 3), "stack_axis": 0}
    series = api.running(api.submit(task))["id"]

    made = lab.deployment.run("backup", folder := tmp_path / "backup")
    assert made.returncode == 0, made.stderr
    ok(api.post(f"/v1/jobs/{series}/cancel"))
    assert not any(
        stat.S_IMODE(each.stat().st_mode) & 0o77 for each in (folder, *folder.rglob("*"))
    )

    with Deployment(tmp_path, **new_stack()) as second:
        restored = second.run("restore", folder)
        assert restored.returncode == 0, restored.stderr
        service = second.serve(workers=1)
        again = Api(service.url)
        assert again.get("/v1/jobs").status_code == 401
        again.headers.update(api.headers)
        assert again.items("/v1/jobs", label="kept=yes") == [done]
        for path in ("result?format=npz", "events", "samples/16"):
            url = f"/v1/jobs/{done['id']}/{path}"
            assert ok(again.get(url)).content == api.get(url).content
        assert again.items("/v1/uploads", sha256=upload["sha256"])[0] == upload
        ok(again.post(f"/v1/jobs/{series}/finish"))
        assert again.result(series).shape == (3, 16, 16)
        newest = again.submit(small_task())
        assert again.items("/v1/jobs", limit=1)[0]["id"] == newest


def test_what_is_deleted_or_added_during_a_backup_is_whole_or_absent(
    deployment, tmp_path, monkeypatch
):
    database, settings = deployment.database, Settings(**deployment.settings)
    files = open_files(settings)
    kept, early, midway = (stored_result(database, [IMAGE] * count) for count in (2, 1, 1))
    (path := files.scratch / "a").write_bytes(b"a file")
    uploads.stage(
        database, files, LOCAL_USER, file := uploads.Incoming("a", path), [], attached=False
    )
    put, copy_the_rest, added = saving.rows.put, saving._Copier._copy_the_rest, []

    def delete_midway(tx, table, rows):
        put(tx, table, rows)
        if table.name == "artifacts" and rows[0].job_id == midway:
            for job_id in (early, midway):
                database.shed(lambda tx, job_id=job_id: lifecycle.remove(tx, job_id))
            clear_deleted_jobs(database)
            added.append(stored_result(database, [2 * IMAGE]))
            database.shed(lambda tx: uploads.publish(tx, [file.id]))

    def delete_after_snapshot(self, tx):
        copy_the_rest(self, tx)
        tx.rollback()
        if uploads.search(tx, LOCAL_USER, sha256=None, name=None, before=None, limit=1):
            database.shed(lambda tx: uploads.discard(tx, LOCAL_USER, file.id))
            uploads.purge(database, files)

    monkeypatch.setattr(saving.rows, "put", delete_midway)
    monkeypatch.setattr(saving._Copier, "_copy_the_rest", delete_after_snapshot)
    made = saving.back_up(settings, tmp_path / "backup")
    monkeypatch.undo()
    assert (made.jobs, made.uploads, made.missing_files) == (2, 0, [])

    restore(other := Settings(data_dir=tmp_path / "restored"), tmp_path / "backup")
    with (restored := Database.open(other)).read() as tx:
        found = {job.id: job for job in jobs.search(tx, LOCAL_USER, limit=9)}
    assert np.array_equal(outputs.result(restored, found[kept], "std").whole(), [IMAGE] * 2)
    assert np.array_equal(outputs.result(restored, found[added[0]], "image").whole(), 2 * IMAGE)


@pytest.fixture
def old_service(tmp_path):
    """The settings of a data folder that the first release wrote."""
    return Settings(data_dir=shutil.copytree(KEPT / "0.1.0-half-run", tmp_path / "old"))


def test_an_earlier_versions_data_is_backed_up_unchanged_and_restores_to_either_stack(
    old_service, deployment, tmp_path
):
    before = (old_service.data_dir / "dipserve.db").read_bytes()
    assert saving.back_up(old_service, tmp_path / "backup").revision == "0001"
    assert (old_service.data_dir / "dipserve.db").read_bytes() == before

    database = deployment.database  # Migrated, and still empty.
    restore(Settings(**deployment.settings), tmp_path / "backup")
    contents = json.loads((old_service.data_dir / "contents.json").read_text())
    with database.read() as tx:
        assert keys.identify(tx, contents["key"]) and not keys.identify(tx, contents["revoked_key"])
        listed = jobs.search(tx, LOCAL_USER, limit=99)
        assert jobs.running(tx) == [] and jobs.count_claimable(tx) == 5
    assert [(j.id, j.report) for j in listed] == [(j["id"], j["report"]) for j in contents["jobs"]]
    image = outputs.result(database, listed[-1], "image").whole()
    assert digest(image) == contents["arrays"][f"/v1/jobs/{listed[-1].id}/result?array=image"]
    with pytest.raises(Conflict, match="nothing is overwritten"):
        restore(Settings(**deployment.settings), tmp_path / "backup")


def test_a_damaged_backup_is_refused_before_anything_is_written(old_service, tmp_path):
    saving.back_up(old_service, folder := tmp_path / "backup")
    for path in (
        folder / "dipserve.db",
        next((folder / "uploads").iterdir()),
        folder / "backup.json",
    ):
        whole = path.read_bytes()
        for damaged in (b"", whole[:-9] + b"123456789"):
            path.write_bytes(damaged)
            with pytest.raises(StoreError, match=path.name):
                restore(Settings(data_dir=tmp_path / "new"), folder)
        path.write_bytes(whole)
    assert not (tmp_path / "new").exists() and manifest.verify(folder).keys == 2


def test_a_backup_that_cannot_be_whole_says_so(old_service, tmp_path):
    with pytest.raises(StoreError, match="no service's data"):
        saving.back_up(Settings(data_dir=tmp_path / "wrong"), tmp_path / "backup")
    with pytest.raises(StoreError, match="not empty"):
        saving.back_up(old_service, tmp_path)
    assert [each.name for each in tmp_path.iterdir()] == ["old"]

    (lost := next((old_service.data_dir / "uploads").glob("?" * 64))).write_bytes(b"rotten")
    made = Deployment(tmp_path, data_dir=old_service.data_dir).run("backup", "backup")
    assert made.returncode == 1 and lost.name in made.stderr
    assert manifest.verify(tmp_path / "backup").jobs == 8


def test_a_backup_onto_a_full_disk_leaves_nothing(old_service, tmp_path):
    with small_disk(tmp_path / "disk", 400_000) as disk:
        with pytest.raises(StoreError, match=r"backup's database.*full"):
            saving.back_up(old_service, disk / "backup")
        assert list(disk.iterdir()) == []
