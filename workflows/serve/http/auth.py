"""Who is calling, by their key, and whether they call too often."""

import asyncio
import math
import time
from collections.abc import Collection

from workflows.agent.user import ANONYMOUS, User
from workflows.runs.errors import StoreError
from workflows.runs.store import Store
from workflows.runs.store.keys import digest_of
from workflows.serve.http.errors import ApiError

_FRESH_SECONDS = 1.0


class Authenticator:
    """With no key in the store and `may_be_open`, every caller is one guest, who has `guest_roles`."""

    def __init__(self, store: Store, may_be_open: bool, guest_roles: Collection[str], rate: int) -> None:
        self._store, self._rate = store, rate
        self._guest = User(id=ANONYMOUS.id, roles=sorted(guest_roles))
        self.is_open = may_be_open
        self._users: dict[str, User] = {}
        self._read_at = -math.inf
        self._failure: str | None = None
        self._reading = asyncio.Lock()
        self._buckets: dict[str, tuple[float, float]] = {}

    async def refresh(self) -> None:
        """All keys are read once a second at most, so a flood of wrong ones costs the store nothing."""
        async with self._reading:
            if time.monotonic() - self._read_at > _FRESH_SECONDS:
                try:
                    keys = await asyncio.to_thread(self._store.keys.all)
                    self._users = {key.digest: User(id=key.user, roles=key.roles) for key in keys if not key.revoked_at}
                    self.is_open, self._failure = self.is_open and not keys, None
                except StoreError as error:
                    self._failure = ApiError.of(error).message
                self._read_at = time.monotonic()
        if self._failure is not None:  # A key may have been revoked meanwhile.
            raise ApiError(503, self._failure)

    def identify(self, authorization: str) -> User:
        """By the keys as `refresh` left them."""
        scheme, _, secret = authorization.partition(" ")
        if self.is_open:
            user = self._guest
        elif scheme.lower() != "bearer":
            raise ApiError(401, 'Send your API key, as the header "Authorization: Bearer KEY".')
        elif (found := self._users.get(digest_of(secret.strip()))) is None:
            raise ApiError(401, "This API key is not known, or has been revoked.")
        else:
            user = found
        self._limit_rate(user.id)
        return user

    def _limit_rate(self, user: str) -> None:
        now, per_second = time.monotonic(), self._rate / 60
        left, then = self._buckets.get(user, (self._rate, now))
        left = min(left + (now - then) * per_second, self._rate)
        if left < 1:
            pause = math.ceil((1 - left) / per_second)
            raise ApiError(429, f"A user may send {self._rate:,} requests a minute.", pause)
        self._buckets[user] = left - 1, now
