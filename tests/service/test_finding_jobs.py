"""Finding jobs by file name, instrument and date."""

import secrets

import numpy as np

from tests.support.api import npy, ok


def test_jobs_are_found_by_file_instrument_and_date(lab):
    api, mark = lab.alice, secrets.token_hex(4)

    def submit(name, kind, field):
        upload = api.upload(f"{mark} {name}", npy(np.eye(16)))["id"]
        task = {"instrument": {"kind": kind, field: upload}, "method": {"kind": "classical"}}
        job = api.ended(ok(api.post("/v1/jobs", json=task)).json()["id"])
        ok(api.delete(f"/v1/uploads/{upload}"))
        return job

    def found(file="", **filters):
        return api.items("/v1/jobs", file=f"{mark} {file}", **filters)

    first, second = submit('5% "µm".npy', "camera", "image"), submit("5_Knee.npy", "mri", "kspace")
    assert found() == [second, first]
    assert found("5%") == found('5% "µ') == found(instrument="camera") == [first]
    assert found("5_knee") == found(limit=1) == [second]
    assert found(instrument="mri", status=second["status"]) == [second]
    assert found(created_before=first["finished_at"]) == [first]
    assert found(created_from=first["finished_at"]) == [second]
    assert found("sha256") == lab.bob.items("/v1/jobs", file=mark) == []
    for bad in ({"file": "\0"}, {"created_from": "2026-01-01T00:00"}):
        assert api.get("/v1/jobs", params=bad).status_code == 422
