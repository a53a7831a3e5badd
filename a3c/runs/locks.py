"""File locks that do not outlive a holder that is killed, on any file system."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, SoftFileLease

LEASE_SECONDS = 20.0


@contextmanager
def locked(path: Path, *, wait: bool) -> Iterator[None]:
    """Raises filelock.Timeout if another process holds the lock, unless told to `wait`.

    The system frees an ordinary lock when its holder dies. Some clusters' file systems have no such
    locks. There the holder keeps renewing a lease, which others take over once it has run out.
    """
    with ExitStack() as stack:
        try:
            lock = FileLock(path, fallback_to_soft=False)
            stack.enter_context(lock.acquire(timeout=-1 if wait else 0))
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise
            lease = SoftFileLease(path.with_suffix(".lease"), lease_duration=LEASE_SECONDS)
            stack.enter_context(lease.acquire(timeout=-1 if wait else 1.5 * LEASE_SECONDS))
        yield
