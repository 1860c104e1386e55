"""The service's settings. Each is read from `DIPSERVE_` and its name in capitals."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import ByteSize, Field, PositiveFloat, PositiveInt, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

_SCHEMES = {
    "database_url": ("postgresql", "postgres", "postgresql+psycopg", "sqlite"),
    "broker_url": ("redis", "rediss", "redis+socket"),
    "uploads_url": ("s3", "file", ""),
}


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="DIPSERVE_",
        env_ignore_empty=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        frozen=True,
    )

    data_dir: Path = Path("dipserve-data")
    """Holds whatever the three URLs do not put elsewhere, and files on their way in."""
    database_url: str | None = None
    """`postgresql://USER:PASSWORD@HOST/NAME`. Unset, SQLite in the data folder."""
    broker_url: str | None = None
    """`redis://HOST:6379/0`. Unset, the embedded broker in the data folder."""
    uploads_url: str | None = None
    """A folder, or `s3://BUCKET/PREFIX`. Unset, `uploads` in the data folder."""

    lease_seconds: Annotated[float, Field(ge=1, le=86_400)] = 60
    """A job whose worker has been silent this long goes to another worker."""
    checkpoint_seconds: PositiveFloat = 10
    """How often a running job saves its state."""
    stall_seconds: Annotated[float, Field(ge=1, le=1e7)] = 1800
    """A worker whose job makes no step for this long exits, and the job is tried again."""
    shutdown_seconds: PositiveFloat = 20
    """How long a stopping worker waits for its job's checkpoint."""
    worker_memory_bytes: ByteSize | None = None
    """The largest job that a worker takes. Unset, its machine's or container's memory, or what
    is free on its GPU if that is less."""

    max_upload_bytes: ByteSize = ByteSize(4 * 2**30)
    """The largest request body."""
    max_array_bytes: ByteSize = ByteSize(16 * 2**30)
    """The largest array in a file, once decoded."""
    max_pixels: PositiveInt = 8192**2
    """The most pixels in one image of a result."""
    max_steps: PositiveInt = 1_000_000
    """The most solver steps for one image."""
    max_series_items: PositiveInt = 10_000
    """The longest series along `stack_axis`."""
    max_queued_jobs: PositiveInt = 10_000
    """The most jobs that one key may have waiting. A series counts once."""
    min_free_bytes: ByteSize = ByteSize(32 * 2**20)
    """Jobs and uploads are refused where less disk would be left once accepted jobs have ended."""
    max_stored_bytes: ByteSize | None = None
    """The most that all jobs' results and samples may take. Set it for PostgreSQL's disk."""

    keep_samples_days: PositiveFloat | None = None
    """Intermediate samples are removed this long after a job ends. Unset, never."""
    keep_jobs_days: PositiveFloat | None = None
    """Jobs, with their results, are removed this long after they end. Unset, never."""
    keep_uploads_days: PositiveFloat | None = None
    """Uploads of this age are removed once no job names them. Unset, never."""

    @field_validator(*_SCHEMES)
    @classmethod
    def _known_scheme(cls, url: str | None, info: ValidationInfo) -> str | None:
        schemes = _SCHEMES[str(info.field_name)]
        if url is not None and (found := urlsplit(url).scheme) not in schemes:
            raise ValueError(f"found the scheme {found!r}; use {', '.join(filter(None, schemes))}")
        return url

    def data_path(self, name: str) -> Path:
        """A place in the data folder, which is made on first use, for its owner's eyes only."""
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.data_dir.resolve() / name
