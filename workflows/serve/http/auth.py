"""Who is calling, by their key, and whether they call too often."""

import asyncio
import math
import time
from collections.abc import Collection
from typing import NamedTuple

from workflows.agent.user import ANONYMOUS, User
from workflows.runs.errors import StoreError
from workflows.runs.store import Store
from workflows.runs.store.keys import Key, digest_of
from workflows.serve.http.errors import ApiError
from workflows.serve.http.owner import owner_key

_FRESH_SECONDS = 1.0
_NO_KEY = (
    'Send your API key, as the header "Authorization: Bearer KEY". '
    "The server's owner gets theirs with: python -m workflows.serve keys owner"
)
_ONLY_ON_LOOPBACK = (
    "The owner's key works only on the server's own machine, and not through a proxy. "
    "Make another with: python -m workflows.serve keys add USER"
)


class Identity(NamedTuple):
    user: User
    key_id: str | None
    """None for the owner, whose key is not in the store."""


class Authenticator:
    """It knows the store's keys and, after `admit_owner`, the owner's."""

    def __init__(self, store: Store, owner_roles: Collection[str], rate: int) -> None:
        self._store = store
        self._rate = rate
        self.owner = Identity(User(id=ANONYMOUS.id, roles=sorted(owner_roles)), None)
        self._owner_digest: str | None = None
        self._keys: dict[str, Key] = {}
        self._read_at = -math.inf
        self._failure: str | None = None
        self._reading = asyncio.Lock()
        self._buckets: dict[str, tuple[float, float]] = {}

    @property
    def has_keys(self) -> bool:
        """Whether a key has ever been added to the store."""
        return bool(self._keys)

    def admit_owner(self) -> None:
        self._owner_digest = digest_of(owner_key())

    async def refresh(self) -> None:
        """All keys are read once a second at most, so a flood of wrong ones costs the store nothing."""
        async with self._reading:
            if time.monotonic() - self._read_at > _FRESH_SECONDS:
                try:
                    self._keys = {key.digest: key for key in await asyncio.to_thread(self._store.keys.all)}
                    self._failure = None
                except StoreError as error:
                    self._failure = ApiError.of(error).message
                self._read_at = time.monotonic()
        if self._failure is not None:  # A key may have been revoked meanwhile.
            raise ApiError(503, self._failure)

    def identify(self, authorization: str, *, is_local: bool) -> Identity:
        """By the keys as `refresh` left them."""
        scheme, _, secret = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise ApiError(401, _NO_KEY)
        digest = digest_of(secret.strip())
        key = self._keys.get(digest)
        if digest == self._owner_digest:
            if not is_local:
                raise ApiError(403, _ONLY_ON_LOOPBACK)
            identity = self.owner
        elif key is None or key.revoked_at:
            raise ApiError(401, "This API key is not known, or has been revoked.")
        else:
            identity = Identity(User(id=key.user, roles=key.roles), key.id)
        self._limit_rate(identity.user.id)
        return identity

    def _limit_rate(self, user: str) -> None:
        now = time.monotonic()
        per_second = self._rate / 60
        left, then = self._buckets.get(user, (self._rate, now))
        left = min(left + (now - then) * per_second, self._rate)
        if left < 1:
            pause = math.ceil((1 - left) / per_second)
            raise ApiError(429, f"A user may send {self._rate:,} requests a minute.", pause)
        self._buckets[user] = left - 1, now
