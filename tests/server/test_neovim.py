"""Real Neovim, set up with the lines in docs/editors.md. NEOVIM names the program, if it is not on PATH."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.server.editor import PADDED, TRANSPOSE

pytestmark = pytest.mark.system

DOCS = (Path(__file__).parents[2] / "docs" / "editors.md").read_text(encoding="utf-8")
SESSION = """
local seen = {}
local function wait_for(what, condition)
  assert(vim.wait(180000, condition, 50), "no " .. what)
end
local function diagnostics(count)
  wait_for(count .. " diagnostics", function() return #vim.diagnostic.get(0) == count end)
  return vim.diagnostic.get(0)
end
local function apply(title)
  vim.lsp.buf.code_action({ apply = true, filter = function(action) return action.title:find(title) end })
  diagnostics(0)
  return vim.api.nvim_buf_get_lines(0, 0, -1, false)
end
local function hints()
  return vim.tbl_map(function(hint) return hint.inlay_hint.label end, vim.lsp.inlay_hint.get({ bufnr = 0 }))
end

vim.cmd.edit(vim.fn.fnameescape("noyau é.cu"))
wait_for("hints", function() return #hints() > 0 end)
vim.cmd([[%s/\\[33\\]/[32]/]])
local found = diagnostics(1)[1]
seen.diagnostic = { found.code, found.lnum }
local site = found.user_data.lsp.relatedInformation[1].location.range.start
seen.site = vim.fn.getline(site.line + 1):sub(site.character + 1)
wait_for("fresh hints", function() return table.concat(hints()):find("32-way", 1, true) end)

vim.api.nvim_win_set_cursor(0, { found.lnum + 1, found.col })
vim.lsp.buf.hover()
wait_for("hover", function() return #vim.api.nvim_list_wins() == 2 end)
seen.hover = table.concat(vim.api.nvim_buf_get_lines(vim.fn.winbufnr(2), 0, -1, false), "\\n")

seen.suppressed = apply("^Suppress")
vim.cmd("g/ptxlint: ignore/d")
diagnostics(1)
vim.api.nvim_win_set_cursor(0, { found.lnum + 1, found.col })
seen.fixed = apply("^Pad")
vim.fn.writefile({ vim.json.encode(seen) }, "seen.json")
"""


def test_neovim_shows_a_finding_and_applies_its_actions(tmp_path):
    (project := tmp_path / "mon projet" / ".git").mkdir(parents=True)
    project, saved = project.parent, PADDED.replace("    flipped[", "/* é😀 */ flipped[")
    (project / "noyau é.cu").write_bytes(saved.replace("\n", "\r\n").encode())
    (tmp_path / "init.lua").write_text(re.search(r"```lua\n(.*?)```", DOCS, re.DOTALL)[1])
    (tmp_path / "session.lua").write_text(SESSION, encoding="utf-8")
    homes = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"), str(tmp_path))
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])

    command = [os.environ.get("NEOVIM", "nvim"), "--headless", "-u", "../init.lua", "-l", "../session.lua"]
    environment = os.environ | homes | {"PATH": path}
    done = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr

    seen = json.loads((project / "seen.json").read_text(encoding="utf-8"))
    assert seen["diagnostic"] == ["bank-conflict", 2]
    assert seen["site"].startswith("flipped[")
    assert "32-way bank conflict" in seen["hover"]
    assert seen["suppressed"][2:4] == ["    // ptxlint: ignore[bank-conflict]", TRANSPOSE.split("\n")[2]]
    assert seen["fixed"][2] != TRANSPOSE.split("\n")[2] and seen["fixed"][3:] == saved.splitlines()[3:]
