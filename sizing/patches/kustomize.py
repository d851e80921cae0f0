"""A namespace's patches as a zipped Kustomize component."""

import io
import re
import stat
import zipfile
from collections.abc import Iterable, Mapping

from sizing.advice.case import Case
from sizing.advice.presets import Preset
from sizing.patches.blocks import NoPatch
from sizing.patches.manifests import Patch, file_name, patch_of
from sizing.patches.yaml_text import comment, fields, item, under
from sizing.workloads import Ref


def folder(namespace: str) -> str:
    return f"justright-{namespace}"


def component(cases: Iterable[Case], namespace: str, preset: Preset = "recommended") -> bytes:
    """The same advice gives the same bytes. Raises NoPatch if no workload has a patch."""
    patches: dict[str, Patch] = {}
    targets: set[tuple[str, Ref]] = set()
    left_out: dict[str, NoPatch] = {}
    for case in cases:
        try:
            made = patch_of(case, namespace, preset, keep_order=True)
            if (made.namespace, made.target) in targets:
                raise NoPatch(f"It shares the template of {made.target}, which has a patch already.")
            targets.add((made.namespace, made.target))
            patches[file_name(case.workload.ref)] = made
        except NoPatch as refusal:
            left_out[str(case.workload.ref)] = refusal
    if not patches:
        example = next((f" {ref}: {why}" for ref, why in left_out.items()), "")
        raise NoPatch(f"No workload in {namespace} has a patch.{example}")
    index = comment(
        f"The {preset} resources for {namespace}, from Justright. Name this folder under `components`.",
        "A patch applies to the object of its name, in that namespace or in none, and is skipped if there is none.",
    )
    index += fields({"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"})
    index += under(["patches"], "".join(_entry(name, made) for name, made in patches.items()))
    for ref, why in left_out.items():
        index += comment(f"Left out: {ref}. {why}", *(f"  {line}" for line in (why.values or "").splitlines()))
    return _zipped(folder(namespace), {"kustomization.yaml": index} | {name: p.text for name, p in patches.items()})


def _entry(file: str, made: Patch) -> str:
    """A target's fields are regular expressions. A base often has no namespace, which Kustomize calls `default`."""
    names = {"group": made.target.group, "kind": made.target.kind, "name": made.target.name}
    target = {key: re.escape(name).replace("\\-", "-") for key, name in names.items() if name}
    target["namespace"] = "|".join(dict.fromkeys([made.namespace, "default"]))
    return item(fields({"path": file}) + under(["target"], fields(target)))


def _zipped(root: str, files: Mapping[str, str]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            member = zipfile.ZipInfo(f"{root}/{name}")
            member.external_attr = (stat.S_IFREG | 0o644) << 16
            archive.writestr(member, text, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
