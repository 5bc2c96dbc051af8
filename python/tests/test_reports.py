"""The tutorials, and the reports that they and the other commands write."""

import html
import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import gemmi
import jsonschema
import pytest

DOCS = Path(__file__).resolve().parents[2] / "docs"
HOSTILE = "<img src=x onerror=alert(1)><!--<script>"
OTHER_COMMANDS = f"""
harker import images -o import
harker spots images --frames 1-20 -o spots
harker index spots/imported.expt spots/strong.refl -o index
harker scale sweep/unmerged.hkl --cell 40,40,30,90,90,90 -o scale
harker process images --frames 1-20 --cell 9,9,9,90,90,90 -o failed || true
cp -r images '{HOSTILE}'
harker import '{HOSTILE}' -o hostile
grep -v '^ATOM .* A  1[0-2] ' placed/refined.pdb > partial.pdb
harker validate crystal/data.mtz partial.pdb -o blobs
"""

# Run in the page, after its own script. It leaves what it found in the title.
PROBE = """<script>
const plots = [...document.querySelectorAll(".plot")].map((plot) => {
  const box = plot.getBoundingClientRect();
  const middle = { clientX: box.x + box.width / 2, clientY: box.y + box.height / 2 };
  plot.dispatchEvent(new PointerEvent("pointermove", middle));
  const axes = [...plot.querySelectorAll(".axis")].map((label) => label.textContent);
  return [plot.getAttribute("aria-label"), { axes, tip: tip.textContent }];
});
const greens = [...document.querySelectorAll("canvas")].map((canvas) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return data.filter((value, at) => at % 4 === 1 && value > data[at - 1] + 80).length;
});
const image = new Image();
image.src = document.querySelector(".frame image")?.getAttribute("href") ?? "";
onload = () => document.title = JSON.stringify({
  plots: Object.fromEntries(plots), greens, frame: image.naturalWidth,
  images: document.images.length, text: document.body.innerText,
});
</script>"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorials")
    blocks = re.findall(r"```sh\n(.*?)```", (DOCS / "tutorials.md").read_text(), re.DOTALL)
    for commands in [*blocks, OTHER_COMMANDS]:
        subprocess.run(["bash", "-ec", commands], cwd=folder, check=True, capture_output=True)
    return folder


def report_in(folder):
    return json.loads((folder / "report.json").read_text())


def shown_in(folder):
    browser = shutil.which("chromium") or pytest.skip("needs Chromium")
    page = folder / "probed.html"
    page.write_text((folder / "report.html").read_text().replace("</body>", PROBE + "</body>"))
    options = "--headless --no-sandbox --disable-gpu --enable-logging=stderr --dump-dom"
    done = subprocess.run(
        [browser, *options.split(), f"--user-data-dir={folder / 'profile'}", page.as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    )
    assert "CONSOLE" not in done.stderr
    return json.loads(html.unescape(re.search("<title>(.*?)</title>", done.stdout)[1]))


def closed(schema):
    """So that a key which the schema lacks is a failure."""
    if isinstance(schema, list):
        return [closed(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    parts = {key: closed(part) for key, part in schema.items()}
    return parts | {"additionalProperties": False} if "properties" in schema else parts


def test_the_tutorials_give_what_they_say(runs):
    assert report_in(runs / "sweep")["verdict"].startswith("Sound data")
    repairs = {repair["code"] for repair in report_in(runs / "rough")["repairs"]}
    assert repairs == {"axis_changed", "beam_centre_moved"}
    assert report_in(runs / "stills")["merging"]["overall"]["cc_half"] > 0.8
    assert report_in(runs / "checked")["model"]["verdict"] == "fits"


def ligand_distance(blob, truth):
    structure = gemmi.read_structure(str(truth))
    atoms = [site.atom.pos for site in structure[0].all() if site.residue.name == "LIG"]
    at = gemmi.Position(*blob["position"])
    return min(structure.cell.find_nearest_image(at, atom).dist() for atom in atoms)


def test_the_tutorials_of_many_crystals_give_what_they_say(runs):
    clusters = report_in(runs / "forms")["clusters"]
    assert [cluster["sweeps"] for cluster in clusters] == [
        [1, 2, 4, 5, 7, 8, 10, 11],
        [3, 6, 9, 12],
    ]
    assert all(c["space_group"] in ("P 41", "P 43") for c in clusters)
    assert all(c["overall"]["cc_half"] > 0.95 for c in clusters)
    assert {"Map of the clusters", "Scale of each"} < set(shown_in(runs / "forms")["plots"])

    dark, light = report_in(runs / "states")["conditions"]
    assert (dark["name"], dark["difference"], light["name"]) == ("dark", None, "light")
    assert light["difference"]["blobs"][0]["height"] > 8
    assert "light minus dark" in shown_in(runs / "states")["text"]

    change = report_in(runs / "change")
    assert ligand_distance(change["model"]["blobs"][0], runs / "soaked/truth.pdb") < 1.5
    assert change["difference"]["blobs"][0]["height"] > 10
    assert "The largest differences" in shown_in(runs / "change")["text"]


def test_every_report_follows_the_schema(runs):
    schema = json.loads((DOCS / "report.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(closed(schema))
    reports = [report_in(path.parent) for path in runs.glob("*/report.json")]
    assert {report["status"] for report in reports} == {"ok", "warnings", "failed"}
    for report in reports:
        validator.validate(report)
    assert not validator.is_valid(reports[0] | {"status": "fine"})


def test_a_sweeps_page_has_its_table_plots_and_frame(runs):
    page, report = shown_in(runs / "sweep"), report_in(runs / "sweep")
    assert page["text"].index(report["verdict"]) < page["text"].index("Table 1")
    assert f"Unique reflections\t{report['merging']['overall']['unique']} (" in page["text"]
    wanted = {"Agreement", "Completeness", "Spots", "Scale", "Decay", "Mosaicity", "Wilson plot"}
    assert wanted | {"Half-set correlation", "Signal", "L test", "Orientation"} == set(
        page["plots"]
    )
    assert all(len(plot["axes"]) == 2 and all(plot["axes"]) for plot in page["plots"].values())
    value = float(page["plots"]["Signal"]["tip"].split(": ")[-1])
    signals = [shell["i_over_sigma"] for shell in report["merging"]["shells"]]
    assert any(signal == pytest.approx(value, rel=1e-3) for signal in signals)
    assert page["frame"] == 400


def test_the_pages_of_stills_and_of_a_model(runs):
    assert {"Hit rate", "a (Å)"} <= set(shown_in(runs / "stills")["plots"])
    page = shown_in(runs / "blobs")
    assert "A/" in page["plots"]["Fit of each residue"]["tip"]
    assert any(title.startswith("Solution against its null") for title in page["plots"])
    assert page["greens"][0] > 1000


def test_the_tutorials_ligand_is_built_shown_and_ready_to_deposit(runs):
    model = report_in(runs / "complex")["model"]
    assert [pose["accepted"] for pose in model["ligands"]].count(True) == 1
    assert model["refined"]["r_free"] < model["r_free"] - 0.02
    structure = gemmi.read_structure(str(runs / "complex/refined.cif"))
    assert "LIG" in structure[0].get_all_residue_names()
    assert structure.meta.refinement[0].r_free == pytest.approx(
        model["refined"]["r_free"], abs=1e-4
    )
    assert structure.entities[0].full_sequence == [r.name for r in structure[0][0].get_polymer()]
    page = shown_in(runs / "complex")
    assert "accepted: correlation" in page["text"]
    assert "Ramachandran favoured" in page["text"]
    assert page["greens"][0] > 1000


def test_text_from_files_stays_text(runs):
    page = shown_in(runs / "hostile")
    assert HOSTILE in page["text"]
    assert page["images"] == 0


def test_coots_script_opens_its_own_folder_at_the_first_blob(runs, monkeypatch):
    coot = Mock()
    monkeypatch.setitem(sys.modules, "coot", coot)
    runpy.run_path(str(runs / "blobs/open_in_coot.py"))
    coot.read_pdb.assert_called_once_with(str(runs / "blobs/refined.pdb"))
    blob = report_in(runs / "blobs")["model"]["blobs"][0]["position"]
    assert coot.set_rotation_centre.call_args.args == pytest.approx(blob, abs=0.01)
