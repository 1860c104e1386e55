"""API keys. Only their hashes are kept; 256 random bits need no slow hash."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, Table, delete, insert, select, true, update

from .database import Now
from .errors import Conflict, NotFound, StoreError
from .tables import Record, api_keys


@dataclass(frozen=True)
class Caller:
    name: str
    admin: bool
    key_digest: str | None = None

    def sees(self, table: Table) -> ColumnElement[bool]:
        return true() if self.admin else table.c.owner == self.name


LOCAL_USER = Caller("", admin=True)
"""Whoever uses a service that has no keys."""


def create(tx: Connection, name: str, *, admin: bool = False) -> str:
    """A new key. Under the name of a revoked one, it inherits that key's jobs and uploads."""
    if not re.fullmatch(r"\w[\w .@+-]{0,99}", name):
        raise StoreError(f"Found the name {name!r}. Use up to 100 letters, digits and . @ + - _")
    tx.execute(delete(api_keys).where(api_keys.c.name == name, api_keys.c.revoked_at.is_not(None)))
    if tx.scalar(select(api_keys.c.name).where(api_keys.c.name == name)):
        raise Conflict(f"There is a key named {name!r}. Revoke it first, or choose another name.")
    key = f"dip_{secrets.token_urlsafe(32)}"
    tx.execute(insert(api_keys).values(name=name, digest=_hash(key), admin=admin, created_at=Now()))
    return key


def revoke(tx: Connection, name: str) -> None:
    """The row stays, so that revoking the last key does not open the service."""
    revoked = tx.execute(update(api_keys).where(api_keys.c.name == name).values(revoked_at=Now()))
    if not revoked.rowcount:
        raise NotFound(f"There is no key named {name!r}. `dipserve keys list` shows the names.")


def list_all(tx: Connection) -> Sequence[Record]:
    return tx.execute(select(api_keys).order_by(api_keys.c.name)).all()


def any_made(tx: Connection) -> bool:
    return tx.scalar(select(api_keys.c.name).limit(1)) is not None


def identify(tx: Connection, key: str) -> Caller | None:
    return _holder(tx, _hash(key))


def still_admits(tx: Connection, caller: Caller) -> bool:
    """False once the caller's key is revoked, or a service that had no keys has one."""
    return _holder(tx, caller.key_digest) is not None if caller.key_digest else not any_made(tx)


def _holder(tx: Connection, digest: str) -> Caller | None:
    query = select(api_keys).where(api_keys.c.digest == digest, api_keys.c.revoked_at.is_(None))
    row = tx.execute(query).first()
    return Caller(row.name, row.admin, digest) if row else None


def _hash(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
