"""A throwaway Kerberos realm, on Debian's KDC."""

from pathlib import Path

from walpost_lab.ports import HOST, free_port
from walpost_lab.process import Process, Server

REALM = "LAB.TEST"


class Kdc(Server):
    """`env` points Kerberos's C library at it, and `config` is the file for Java's."""

    def __init__(self) -> None:
        super().__init__("kdc")
        address = f"{HOST}:{free_port()}"
        self.config = self.directory / "krb5.conf"
        self.config.write_text(f"""
[libdefaults]
  default_realm = {REALM}
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  qualify_shortname = ""
  rdns = false
  udp_preference_limit = 1
  default_ccache_name = FILE:{self.directory}/no-tickets
[realms]
  {REALM} = {{
    kdc = {address}
    kdc_listen = {address}
    kdc_tcp_listen = {address}
    database_name = {self.directory}/principals
    key_stash_file = {self.directory}/stash
  }}
[logging]
  kdc = STDERR
""")
        self.env = {"KRB5_CONFIG": str(self.config), "KRB5_KDC_PROFILE": str(self.config)}
        self._process: Process | None = None
        self._run("kdb5_util", "create", "-s", "-P", "lab-master-password").check()

    def start(self) -> None:
        self._process = self._run("krb5kdc", "-n")
        self._process.wait_for_log("commencing operation")

    def kill(self) -> None:
        if self._process:
            self._process.kill()

    def keytab(self, principal: str, life: str = "1 day") -> Path:
        """Gives the principal a new key, which voids any other, and writes that to its file."""
        path = self.directory / f"{principal.replace('/', '-')}.keytab"
        fresh = path.with_suffix(".new")
        self._run("kadmin.local", "-q", f'addprinc -randkey -maxlife "{life}" {principal}').check()
        self._run("kadmin.local", "-q", f"ktadd -k {fresh} {principal}").check()
        return fresh.replace(path)

    def _run(self, program: str, *arguments: str) -> Process:
        return Process(
            [f"/usr/sbin/{program}", *arguments], self.directory / f"{program}.log", env=self.env
        )
