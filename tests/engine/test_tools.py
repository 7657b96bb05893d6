import subprocess
import sys
from pathlib import Path

import pytest

TOOLS = sorted((Path(__file__).parents[2] / 'tools').glob('*.py'))
WITHOUT_EXTRA = """
import runpy, sys
sys.modules.update(dict.fromkeys(['torch', 'mmengine', 'mmpose', 'numba', 'onnx', 'yaml']))
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name='__main__')
"""


@pytest.mark.parametrize('tool', TOOLS, ids=lambda path: path.stem)
def test_without_the_train_extra_a_tool_says_so_in_one_line(tool):
    command = [sys.executable, '-c', WITHOUT_EXTRA, tool, 'argument']
    done = subprocess.run(command, capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert f'tools/{tool.name} needs' in line
    assert 'mmhandlift install-train' in line
