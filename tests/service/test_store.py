"""The job lifecycle and the schema, on both databases, with no process around them."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect, select, text, update

from dipserve_models.task import Progress, Reconstruction, Sample
from dipserve_store import (
    artifacts,
    attempts,
    events,
    jobs,
    lifecycle,
    retention,
    tables,
    tallies,
    uploads,
)
from dipserve_store.clearing import clear_deleted_jobs
from dipserve_store.database import Database
from dipserve_store.errors import Broken, Conflict, DiskFull, LeaseLost, NotFound, StoreError
from dipserve_store.files import open_files
from dipserve_store.keys import LOCAL_USER
from dipserve_store.lifecycle import Lease
from dipserve_store.migrations import migrate
from dipserve_store.outages import patiently
from dipserve_store.samples import Packed
from dipserve_store.settings import Settings
from dipserve_store.status import ENDED
from tests.support.stored_jobs import PLAN, claim

IMAGE = np.ones((16, 16))
SAMPLE = Packed.of(Sample(1, IMAGE, IMAGE))
RESULT = Reconstruction(IMAGE, IMAGE, IMAGE, {"warnings": []})


@pytest.fixture
def database(deployment):
    return deployment.database


def add(tx, **changes):
    return jobs.add(tx, LOCAL_USER, jobs.NewJob(replace(PLAN, **changes), {}, [])).id


def status(tx, job_id):
    return jobs.get(tx, LOCAL_USER, job_id).status


def test_the_migrations_give_the_declared_schema(database, new_stack, tmp_path):
    def indexes(tx):  # Alembic does not compare their conditions.
        return {
            index["name"]: {k: str(v) for k, v in index.get("dialect_options", {}).items()}
            for table in tables.metadata.tables
            for index in inspect(tx).get_indexes(table)
        }

    declared = Database.open(Settings(data_dir=tmp_path / "declared", **new_stack()))
    with database.read() as tx, declared.write() as other:
        assert compare_metadata(MigrationContext.configure(tx), tables.metadata) == []
        tables.metadata.create_all(other)
        assert indexes(tx) == indexes(other)


def test_a_database_from_a_newer_version_is_refused(database):
    with database.write() as tx:
        tx.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StoreError, match="newer dipserve"):
        migrate(database)


def test_an_sql_error_is_not_waited_out(database):
    def wrong_statement():
        with database.read() as tx:
            tx.execute(text("SELECT no_such_column FROM jobs"))

    with pytest.raises(Broken) as raised:
        patiently(wrong_statement, seconds=1)
    assert "no_such_column" in str(raised.value.__cause__)


def test_a_worker_claims_only_what_fits(database):
    with database.write() as tx:
        large, small = add(tx, memory_bytes=200), add(tx, memory_bytes=100)
        assert claim(tx, memory_bytes=150).job_id == small
        assert claim(tx, memory_bytes=150) is None
        lifecycle.fail_unfit(tx, 200)
        assert status(tx, large) == "queued"
        lifecycle.fail_unfit(tx, 150)
        assert status(tx, large) == "failed"


def test_a_replaced_attempt_can_write_nothing(database):
    with database.write() as tx:
        job_id, stale = add(tx), claim(tx)
        lifecycle.release(tx, stale)
        assert claim(tx) == Lease(job_id, 2)
        for write, *arguments in [
            (attempts.renew, 60),
            (attempts.save_progress, [Progress(1, 9, None, None, 0, None)]),
            (attempts.save_samples, [SAMPLE]),
            (attempts.save_checkpoint, 1, b"state"),
            (lifecycle.succeed, RESULT),
            (lifecycle.fail, "reason"),
            (lifecycle.strike, "reason"),
            (lifecycle.release,),
        ]:
            with pytest.raises(LeaseLost):
                write(tx, stale, *arguments)


def test_only_lost_attempts_without_progress_count_against_a_job(database):
    with database.write() as tx:
        job_id = add(tx)
        for step in range(1, 6):
            lifecycle.release(tx, claim(tx))
            attempts.save_checkpoint(tx, lease := claim(tx), step, b"state")
            lifecycle.strike(tx, lease, "Died.")
        lifecycle.strike(tx, claim(tx), "Died.")
        assert status(tx, job_id) == "queued"
        lifecycle.strike(tx, claim(tx), "Died.")
        assert status(tx, job_id) == "failed"
        assert artifacts.load(tx, job_id, "checkpoint") == b""


def test_large_data_comes_back_whole(database):
    data = np.random.default_rng(0).bytes(20_000_000)
    with database.write() as tx:
        job_id = add(tx)
        attempts.save_checkpoint(tx, claim(tx), 1, data)
        assert artifacts.load(tx, job_id, "checkpoint") == data


def test_racing_workers_and_users_end_each_job_exactly_once(database):
    with database.write() as tx:
        ids = [add(tx, items=items) for items in [None, 3] * 10]

    def work(seed):
        rng = random.Random(seed)
        while True:
            with database.write() as tx:
                if (lease := claim(tx)) is None:
                    return
            outcome, *arguments = rng.choice(
                [(lifecycle.succeed, RESULT), (lifecycle.strike, "Died."), (lifecycle.release,)]
            )
            with suppress(LeaseLost), database.write() as tx:
                attempts.save_progress(tx, lease, [Progress(1, 9, 1.0, 1.0, 0, 1.0)])
                outcome(tx, lease, *arguments)
            if rng.random() < 0.3:
                with suppress(Conflict, NotFound), database.write() as tx:
                    running = [job.parent_id or job.id for job in jobs.running(tx)]
                    lifecycle.cancel(tx, rng.choice(running or ids))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    work(4)  # A claim skips rows that others have locked, so a thread may have left early.
    with database.read() as tx:
        for job in tx.execute(select(tables.jobs)).all():
            told = [event.data["status"] for event in events.since(tx, job.id, kind="status")]
            assert [each for each in told if each in ENDED] == [told[-1]] == [job.status]
            if job.item_count is None:
                stored = artifacts.load(tx, job.id, "result", "image")
                assert bool(stored) == (job.status == "succeeded")
        counted = {each: tallies.read(tx)["ended", each] for each in ENDED}
        assert Counter(counted) == Counter(status(tx, job_id) for job_id in ids)


def test_retention_removes_only_what_it_is_told_to(deployment, database):
    with database.write() as tx:
        old, recent = add(tx), add(tx)
        while lease := claim(tx):
            attempts.save_samples(tx, lease, [SAMPLE])
            lifecycle.succeed(tx, lease, RESULT)
        waiting = add(tx)
        tx.execute(update(tables.jobs).values(created_at=0))
        tx.execute(update(tables.jobs).where(tables.jobs.c.id == old).values(finished_at=1))

    def kept_after_sweep(**days):
        settings = Settings(**deployment.settings, **days)
        retention.sweep(database, open_files(settings), settings)
        clear_deleted_jobs(database)
        with database.read() as tx:
            assert status(tx, waiting) == "queued"
            return set(tx.execute(select(tables.artifacts.c["job_id", "kind"])).all())

    everything = {(job_id, kind) for job_id in (old, recent) for kind in ("sample", "result")}
    assert kept_after_sweep() == everything
    assert kept_after_sweep(keep_samples_days=1) == everything - {(old, "sample")}
    assert kept_after_sweep(keep_jobs_days=1) == {(recent, "sample"), (recent, "result")}


def test_retention_removes_only_old_uploads_that_no_job_names(deployment, database):
    settings = Settings(**deployment.settings, keep_uploads_days=1)
    files, ids = open_files(settings), {}
    for name in ("used", "unused", "recent"):
        (path := files.scratch / name).write_text(name)
        file = uploads.Incoming(name, path)
        uploads.stage(database, files, LOCAL_USER, file, [], attached=False)
        ids[name] = file.id
    with database.write() as tx:
        uploads.publish(tx, list(ids.values()))
        jobs.add(tx, LOCAL_USER, jobs.NewJob(PLAN, {}, [ids["used"]]))
        older = update(tables.uploads).where(tables.uploads.c.name != "recent")
        tx.execute(older.values(created_at=0))
    retention.sweep(database, files, settings)
    uploads.purge(database, files)
    left = (settings.data_dir / "uploads").glob("?" * 64)
    assert {path.read_text() for path in left} == {"used", "recent"}


def test_deleting_a_job_frees_the_disk(tmp_path):
    migrate(database := Database.open(Settings(data_dir=tmp_path)))
    with database.write() as tx:
        job_id = add(tx)
        attempts.save_checkpoint(tx, claim(tx), 1, bytes(10**7))
    with database.write() as tx:
        lifecycle.remove(tx, job_id)
    clear_deleted_jobs(database)
    assert database.file.stat().st_size < 10**6


def test_a_full_database_says_so_and_keeps_the_job(tmp_path):
    migrate(database := Database.open(Settings(data_dir=tmp_path)))
    with database.write() as tx:
        job_id, lease = add(tx), claim(tx)
    with pytest.raises(DiskFull), database.write() as tx:
        tx.execute(text("PRAGMA max_page_count = 100"))
        attempts.save_checkpoint(tx, lease, 1, bytes(10**6))
    with database.write() as tx:
        lifecycle.succeed(tx, lease, RESULT)
        assert status(tx, job_id) == "succeeded"
