"""A throwaway certificate authority, with its keys in each format that users keep them in."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

STORE_PASSWORD = "store-password"
KEY_PASSWORD = "key-password"


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, capture_output=True)


@dataclass(frozen=True)
class Identity:
    """A private key, and its certificate followed by those of any intermediate authorities."""

    key: Path
    certificate: Path

    @classmethod
    def authority(cls, directory: Path, name: str) -> "Identity":
        return cls._create(directory, name)

    def issue(self, name: str, *, host: str | None = None, authority: bool = False) -> "Identity":
        """Signs a certificate for the common name `name`, valid for `host` if it is a server's."""
        options: list[str | Path] = ["-CA", self.certificate, "-CAkey", self.key]
        options += ["-addext", f"basicConstraints=critical,CA:{str(authority).upper()}"]
        options += ["-addext", f"subjectAltName=DNS:{host}"] if host else []
        issued = self._create(self.key.parent, name, *options)
        if not self._is_root():
            chain = issued.certificate.read_text() + self.certificate.read_text()
            issued.certificate.write_text(chain)
        return issued

    def pem_bundle(self) -> Path:
        """The key and the certificates in one file."""
        path = self.key.with_suffix(".pem")
        path.write_text(self.key.read_text() + self.certificate.read_text())
        path.chmod(0o600)
        return path

    def pkcs8(self, *, der: bool = False, encrypted: bool = False) -> Path:
        path = self.key.with_suffix(f".{'encrypted-' * encrypted}{'pk8' if der else 'key8'}")
        options = ["-passout", f"pass:{STORE_PASSWORD}"] if encrypted else ["-nocrypt"]
        options += ["-outform", "DER" if der else "PEM"]
        _run("openssl", "pkcs8", "-topk8", "-in", self.key, "-out", path, *options)
        return path

    def pkcs12(self, *, legacy: bool = False) -> Path:
        """A key store. `legacy` uses the ciphers of Java 8."""
        path = self.key.with_suffix(".legacy.p12" if legacy else ".p12")
        options = ["-passout", f"pass:{STORE_PASSWORD}", *(["-legacy"] if legacy else [])]
        _run("openssl", "pkcs12", "-export", "-in", self.pem_bundle(), "-out", path, *options)
        return path

    def jks(self) -> Path:
        """A key store as keytool makes it, whose key has a password of its own."""
        path = self.key.with_suffix(".jks")
        path.unlink(missing_ok=True)
        source: list[str | Path] = ["-srckeystore", self.pkcs12(), "-srcstorepass", STORE_PASSWORD]
        target: list[str | Path] = ["-destkeystore", path, "-deststorepass", STORE_PASSWORD]
        options = ["-deststoretype", "JKS", "-srcalias", "1", "-destkeypass", KEY_PASSWORD]
        _run("keytool", "-importkeystore", *source, *target, *options)
        return path

    def trust_store(self, store_type: str) -> Path:
        """A store of this certificate, as keytool makes it: "PKCS12" or "JKS"."""
        path = self.key.with_suffix(f".trust.{store_type.lower()}")
        if not path.exists():
            options = ["-storetype", store_type, "-storepass", STORE_PASSWORD, "-noprompt"]
            _run("keytool", "-importcert", "-file", self.certificate, "-keystore", path, *options)
        return path

    def _is_root(self) -> bool:
        command: list[str | Path] = ["openssl", "verify", "-CAfile", *[self.certificate] * 2]
        return subprocess.run(command, check=False, capture_output=True).returncode == 0

    @classmethod
    def _create(cls, directory: Path, name: str, *options: str | Path) -> "Identity":
        identity = cls(directory / f"{name}.key", directory / f"{name}.crt")
        request = ["-x509", "-newkey", "rsa:2048", "-noenc", "-days", "2", "-subj", f"/CN={name}"]
        files: list[str | Path] = ["-keyout", identity.key, "-out", identity.certificate]
        _run("openssl", "req", *request, *files, *options)
        return identity
