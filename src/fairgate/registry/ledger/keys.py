"""Ed25519 keys. A private key stays out of git and out of other users' reach."""

import os
import shutil
import subprocess
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from tempfile import NamedTemporaryFile

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from fairgate.errors import InputError
from fairgate.files import kept_out_of_git
from fairgate.registry.ledger import passkeys

_PREFIX = "ed25519:"


class Key:
    def __init__(self, private: Ed25519PrivateKey) -> None:
        self._private = private
        self.public = _PREFIX + private.public_key().public_bytes_raw().hex()

    @classmethod
    def open(cls, path: "Key | Path | str | None" = None) -> "Key":
        """The key in `path`, in FAIRGATE_KEY or in the user's settings folder. It is made on first use."""
        if isinstance(path, Key):
            return path
        try:
            path = Path(path or _default_path()).expanduser().resolve()
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _refuse_if_git_would_take(path)
            if not path.exists():
                _create(path)
            if os.name == "posix" and path.stat().st_mode & 0o077:
                raise InputError(f"Other users can reach the private key {path}. Run: chmod 600 {path}")
            pem = path.read_bytes()
        except OSError as error:
            # No path here: someone may have put the key itself in the variable.
            raise InputError(f"Cannot use the private key's file: {error.strerror}. See FAIRGATE_KEY.") from None
        with suppress(ValueError, TypeError):
            private = serialization.load_pem_private_key(pem, password=None)
            if isinstance(private, Ed25519PrivateKey):
                return cls(private)
        raise InputError(f"{path} is not an unencrypted Ed25519 private key in PEM form.")

    def sign(self, digest: str) -> str:
        return self._private.sign(digest.encode()).hex()


@lru_cache(maxsize=1024)  # one command reads the same few entries many times
def is_signed(public: str, digest: str, signature: str) -> bool:
    if public.startswith(passkeys.PREFIX):
        return passkeys.is_asserted(public, digest, signature)
    try:
        _public_key(public).verify(bytes.fromhex(signature), digest.encode())
    except (InvalidSignature, ValueError):
        return False
    return True


@lru_cache(maxsize=1024)
def _public_key(public: str) -> Ed25519PublicKey:
    return Ed25519PublicKey.from_public_bytes(bytes.fromhex(public.removeprefix(_PREFIX)))


def _default_path() -> Path:
    if named := os.environ.get("FAIRGATE_KEY"):
        if "PRIVATE KEY" in named:
            raise InputError("FAIRGATE_KEY takes the path of a key's file, not the key itself.")
        return Path(named)
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "fairgate"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return kept_out_of_git(folder) / "key.pem"  # people keep their settings folder in git


def _refuse_if_git_would_take(path: Path) -> None:
    if not any((folder / ".git").exists() for folder in path.parents) or not shutil.which("git"):
        return
    ignored = subprocess.run(["git", "check-ignore", "--quiet", "--", path], cwd=path.parent, capture_output=True)
    if ignored.returncode == 1:
        raise InputError(f"The private key {path} would be committed to git. Keep it elsewhere, or ignore it there.")


def _create(path: Path) -> None:
    pem = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    with NamedTemporaryFile(dir=path.parent) as draft:  # only its owner can read it
        draft.write(pem)
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):  # another process came first: use its key
            os.link(draft.name, path)
