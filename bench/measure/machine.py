"""Says what a table was measured on."""

import os
import platform
import re
import subprocess
from pathlib import Path


def describe() -> str:
    """For instance "2 virtual cores of AMD EPYC (Zen 3, AVX2), with Debian 12 and g++ 12"."""
    system = platform.freedesktop_os_release()
    release = f"{system['NAME'].removesuffix(' GNU/Linux')} {system.get('VERSION_ID', '')}".strip()
    compiler = subprocess.check_output(["g++", "-dumpversion"], text=True).strip()
    cpu = describe_cpu(Path("/proc/cpuinfo").read_text(), len(os.sched_getaffinity(0)))
    return f"{cpu}, with {release} and g++ {compiler}"


def describe_cpu(cpuinfo: str, cores: int) -> str:
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", cpuinfo, re.MULTILINE))
    flags = fields.get("flags", fields.get("Features", "")).split()
    vectors = [name for flag, name in _VECTORS.items() if flag in flags][:1]
    details = ", ".join([*_generation(fields, flags), *vectors])
    count = f"{cores} {'virtual ' * ('hypervisor' in flags)}core{'s' * (cores > 1)}"
    name = " ".join(fields.get("model name", platform.machine()).split())
    return f"{count} of {name}" + (f" ({details})" if details else "")


_VECTORS = {"avx512f": "AVX-512", "avx2": "AVX2", "asimd": "NEON"}  # The widest first.


def _generation(fields: dict[str, str], flags: list[str]) -> list[str]:
    """A virtual machine often gives a name that fits many generations, such as "AMD EPYC"."""
    if "cpu family" not in fields:
        return []
    family = fields["cpu family"]
    zen = {"25": "Zen 4" if "avx512f" in flags else "Zen 3", "26": "Zen 5"}
    if fields.get("vendor_id") == "AuthenticAMD" and family in zen:
        return [zen[family]]
    return [f"family {family}, model {fields['model']}"]
