import platform
import subprocess
import sys

import pytest

FAULTS_OF_A_SECOND_PASS = """
import resource
from concurrent.futures import ThreadPoolExecutor
from workflows.engine.allocator import keep_freed_memory

def one_pass():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    blocks = [b"x" * 2**23 for _ in range(12)]
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

keep_freed_memory()
with ThreadPoolExecutor(1) as thread:
    print(*(thread.submit(one_pass).result() for _ in range(2)))
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is tuned")
def test_a_pass_reuses_the_memory_of_the_one_before():
    first, second = map(int, subprocess.check_output([sys.executable, "-c", FAULTS_OF_A_SECOND_PASS]).split())
    assert second < first / 10
