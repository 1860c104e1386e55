"""What jobs store, that they are admitted only if it fits, and that a full disk can be emptied."""

import shutil

import numpy as np
import pytest
from sqlalchemy import func, select, text, update

from dipserve_models.simulation import sample_image
from dipserve_models.task import Sample, parse_task, placeholder, plan_task
from dipserve_store import jobs, lifecycle, samples, space, tables
from dipserve_store.clearing import clear_deleted_jobs
from dipserve_store.keys import LOCAL_USER
from tests.support.api import npy, ok, parts, small_task
from tests.support.disks import filled, small_disk
from tests.support.processes import wait_for
from tests.support.service import Deployment
from tests.support.stored_data import KEPT
from tests.support.stored_jobs import stored_result

rng = np.random.default_rng(0)


def scene(side, is_complex=False):
    nearest = np.arange(side) * 256 // side
    image = sample_image(256)[np.ix_(nearest, nearest)]
    image += 0.02 * rng.standard_normal(image.shape)
    return (
        (image * 1j ** np.linspace(0, 3, side)).astype("c8") if is_complex else image.astype("f4")
    )


def series_task(items, side=16):
    task = small_task(side=side)
    kspace = task["instrument"]["kspace"].astype("c8")
    task["instrument"] |= {"kspace": np.stack([kspace] * items), "stack_axis": 0, "real": False}
    return {name: value for name, value in task.items() if name != "reference"}


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize(
    ("side", "items", "limit"), [(256, 1, 3e6), (1024, 1, 30e6), (256, 4, 0), (140, 8, 0)]
)
def test_a_job_stores_little_and_no_more_than_it_said(tmp_path, side, items, limit, is_complex):
    database, image = Deployment(tmp_path).database, scene(side, is_complex)
    arrays = samples.Packed.of(Sample(0, image, image), of_series=items > 1).arrays
    before = database.file.stat().st_size
    stored_result(database, [image] * items, [samples.Packed(n, arrays) for n in range(16)])
    stored = database.file.stat().st_size - before
    assert stored <= (limit or 1.5 * items * (2 * image.nbytes + image.real.nbytes))

    instrument = {"kind": "mri", "kspace": "k", "real": not is_complex}
    instrument |= {"stack_axis": 0} if items > 1 else {}
    kspace = placeholder((items, side, side), complex).squeeze()
    said = space.needed(plan_task(parse_task({"instrument": instrument}), {"kspace": kspace}))
    assert stored <= said <= 1.3 * stored


@pytest.mark.parametrize(
    ("image", "decibels"),
    [
        (scene(256), 50),
        (scene(256, is_complex=True), 34),
        (1e-35 * scene(64).astype(float), 60),
        (60_000 + scene(64).astype(float), 60),
        (np.stack([scene(64)[:17, :43]] * 3, -1), 55),
        (np.stack([scene(32)] * 12), 50),
        (scene(1024)[:1021, :900], 32),
    ],
    ids=["real", "complex", "tiny", "offset", "colour", "volume", "averaged"],
)
def test_a_sample_comes_back_close_in_its_shape_and_type(image, decibels):
    back = samples.unpack(samples.Packed.of(Sample(1, image, image)).arrays["mean"])
    assert (back.shape, back.dtype) == (image.shape, image.dtype)
    error = abs(back.whole() - image) / np.ptp(abs(image))
    assert np.mean(error**2) < 10 ** (-decibels / 10)
    assert b"".join(back.chunks(image.nbytes // 3)) == back.whole().tobytes()[image.nbytes // 3 :]


def test_bright_targets_and_flat_images_survive_packing():
    radar = scene(256)
    radar[::50, ::50] = 1e4
    assert abs(samples.unpack(samples.pack(radar, 46_000)).whole() - radar).max() < 0.03
    for value in (0, -3e30):
        flat = np.full((16, 20), value, "f4")
        assert np.array_equal(samples.unpack(samples.pack(flat, 300)).whole(), flat)


def test_a_series_is_cleared_in_steps_of_bounded_size(deployment, monkeypatch):
    database, left = deployment.database, []
    job_id = stored_result(database, [scene(512)] * 3)
    database.shed(lambda tx: lifecycle.remove(tx, job_id))
    shed = database.shed

    def watched(change):
        with database.read() as tx:
            left.append(tx.scalar(select(func.sum(func.length(tables.artifacts.c.data)))) or 0)
        shed(change)

    monkeypatch.setattr(database, "shed", watched)
    clear_deleted_jobs(database)
    assert left[0] > 9e6 and max(-np.diff([*left, 0])) < 5.3e6
    with database.read() as tx:
        assert tx.scalar(select(func.count()).select_from(tables.jobs)) == 0


def test_a_quota_counts_what_is_stored_and_what_is_promised(deployment):
    stored = stored_result(deployment.database, [scene(256)])
    api, task = deployment.serve(max_stored_bytes="2.5MB").api, series_task(2, side=128)
    check = ok(api.post("/v1/jobs/check", files=parts(task))).json()
    assert check["storage_fits"] and 650_000 < check["storage_bytes"] < 850_000
    first, _ = api.submit(task), api.submit(task)
    refused = api.post("/v1/jobs", files=parts(task))
    assert refused.status_code == 507 and "would store 0.7 MB" in refused.json()["detail"]
    assert not ok(api.post("/v1/jobs/check", files=parts(task))).json()["storage_fits"]
    assert sum(each["name"] == "kspace.npy" for each in api.items("/v1/uploads")) == 2

    ok(api.post(f"/v1/jobs/{first}/cancel"))
    api.submit(task)
    assert api.post("/v1/jobs", files=parts(task)).status_code == 507
    ok(api.delete(f"/v1/jobs/{stored}"))
    api.submit(task)


@pytest.fixture
def cramped(tmp_path):
    """A deployment on a disk of 60 MB, with its logs elsewhere."""
    with (
        small_disk(tmp_path / "disk", 60_000_000) as disk,
        Deployment(tmp_path, data_dir=disk / "data", min_free_bytes="8MB") as deployment,
    ):
        deployment.disk = disk
        yield deployment


def test_a_job_or_an_upload_is_admitted_only_beside_what_accepted_jobs_will_store(cramped):
    api = cramped.serve().api
    refused = api.post("/v1/jobs", files=parts(series_task(32, side=256)))
    assert refused.status_code == 507 and "would store 4" in refused.json()["detail"]
    assert shutil.disk_usage(cramped.disk).used < 6e6
    accepted = api.submit(series_task(20, side=256))
    large = npy(np.zeros(15_000_000, "u1"))
    assert api.post("/v1/uploads?name=large.npy", content=large).status_code == 507
    ok(api.delete(f"/v1/jobs/{accepted}"))
    api.upload("large.npy", large)


def test_a_full_disk_says_so_and_can_be_read_tidied_and_emptied(cramped):
    database, image = cramped.database, scene(512)
    expired, series, kept = (stored_result(database, [image] * count) for count in (1, 6, 1))
    with database.write() as tx:
        tx.execute(update(tables.jobs).where(tables.jobs.c.id == expired).values(finished_at=1))
    service = cramped.serve()
    queued = service.api.submit(series_task(30))
    upload = service.api.upload("a.npy", npy(image))
    service.stop()

    with filled(cramped.disk) as fill_again:
        api = cramped.serve(keep_jobs_days=1).api
        wait_for(lambda: shutil.disk_usage(cramped.disk).free > 3e6, "the old job to be cleared")
        assert api.get(f"/v1/jobs/{expired}").status_code == 404
        fill_again()
        assert "disk is full" in api.get("/readyz").json()["detail"]
        assert api.post("/v1/jobs", files=parts(small_task())).status_code == 507
        assert np.array_equal(api.result(series)[5], image)
        ok(api.get(f"/v1/jobs/{kept}/result?format=npz"))
        for path in (f"jobs/{queued}", f"uploads/{upload['id']}", f"jobs/{series}"):
            fill_again()
            assert api.delete(f"/v1/{path}").status_code == 204
        wait_for(lambda: shutil.disk_usage(cramped.disk).free > 18e6, "the series' space")
        assert "disk" not in api.get("/readyz").text
        api.submit(small_task())
        assert np.array_equal(api.result(kept), image)


def test_a_deletion_that_needs_a_new_page_works_on_a_full_disk(cramped):
    database = cramped.database
    with filled(cramped.disk):
        database.shed(lambda tx: tx.execute(text("CREATE TABLE needs_a_page (a)")))
    with database.read() as tx:
        assert tx.scalar(text("SELECT count(*) FROM needs_a_page")) == 0


def test_a_disk_that_the_first_release_filled_can_be_emptied(cramped):
    data = shutil.copytree(KEPT / "0.1.0-half-run", cramped.settings["data_dir"])
    (spare := cramped.disk / "spare").write_bytes(bytes(150_000))
    with filled(cramped.disk) as fill_again:
        spare.unlink()
        database = cramped.database
        fill_again()
        with database.read() as tx:
            stored = jobs.search(tx, LOCAL_USER, limit=99)
        for job in stored:
            database.shed(lambda tx, job=job: lifecycle.remove(tx, job.id))
        clear_deleted_jobs(database)
    assert len(stored) == 8 and (data / "dipserve.db").stat().st_size < 250_000
