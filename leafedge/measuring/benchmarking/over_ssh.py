"""Measures bundles on another machine: sends what it lacks, runs the worker, collects."""

import contextlib
import logging
import shlex
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from leafedge._support.errors import DeviceLostError, InputError, LeafedgeError
from leafedge._support.processes import PACKAGE
from leafedge.devices.sending import RECEIVER, Parcel, call
from leafedge.devices.ssh import Link
from leafedge.formats.bundle import BUNDLE_FILE, Bundle, files_for_device
from leafedge.formats.documents import digest
from leafedge.formats.files import sha256_of
from leafedge.measuring.benchmarking import ssh_worker as worker
from leafedge.measuring.benchmarking.job import Job, Measurement
from leafedge.runtime.resolving import resolve_classifier

log = logging.getLogger(__name__)

_NEW_ENOUGH = "import sys; sys.exit('it is older than 3.10' if sys.version_info < (3, 10) else 0)"


class SshDevice:
    def __init__(self, link: Link, setup: bool) -> None:
        self._link, self._setup, self._name = link, setup, link.address.login
        link.log_in()
        # This very code goes to the device, so that both ends agree whatever is installed there.
        paths = sorted([*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.yaml")])
        self._runner = f"runner/{_name_for(*map(sha256_of, paths))}"
        self._runner_files = {
            f"{self._runner}/{path.relative_to(PACKAGE.parent).as_posix()}": path for path in paths
        }
        self._pythons: dict[str, str] = {}  # by bundle
        self._present: set[str] = set()  # the files that need no second check
        self._job = ""

    def measure(self, job: Job) -> Measurement:
        """Every step can be repeated, so after a broken link it simply starts again."""
        try:
            return self._link.retrying(lambda: self._measure(job))
        except DeviceLostError as error:
            raise DeviceLostError(
                f"lost the connection to {self._name} ({error}). Finished results are saved, and "
                "the device completes the current measurement. Repeat the command to collect it."
            ) from error

    def forget_last_job(self) -> None:
        """Call this only after the job's result is saved on the host."""
        with contextlib.suppress(DeviceLostError):
            self._link.run(f"rm -f {self._job}.json {self._job}.done")

    def _measure(self, job: Job) -> Measurement:
        self._send(self._runner_files, "leafedge's code")
        folder = self._send_bundle(job.folder, job.bundle)
        formats, settings = [job.variant.format], asdict(job.settings)
        if then := job.settings.answering.then:
            resolved = resolve_classifier(then)
            then, classifier = resolved.folder, resolved.description
            settings["answering"]["then"] = self._send_bundle(then, classifier)
            formats.append(classifier.variants[0].format)
        if folder not in self._pythons:
            self._pythons[folder] = self._find_python(job.folder, folder, formats)
        run_worker = self._worker(self._pythons[folder])

        photos = tuple(replace(each, path=Path("photos", each.id)) for each in job.photos)
        self._send({f"photos/{each.id}": each.path for each in job.photos}, "the photos")
        index = job.bundle.variants.index(job.variant)
        request = worker.REQUEST.dumps(worker.Request(Path(folder), index, photos, settings))
        self._job = name = f"jobs/{_name_for(request.decode(), self._runner)}"
        log.info(f"measuring {job.variant.name} on {self._name}")
        script = (
            f"mkdir -p jobs && cat >{name}.$$ && mv {name}.$$ {name}.json && "
            f"{run_worker} measure {name}.json >&2 && cat {name}.done"
        )
        try:
            reply = self._link.run(script, request, show=True)
        except KeyboardInterrupt:
            with contextlib.suppress(DeviceLostError):
                self._link.run(f"{run_worker} stop {name}.json")
            raise
        if reply.status:
            fault = InputError if reply.status == InputError.exit_code else LeafedgeError
            raise fault(f"{job.folder} on {self._name}: {reply.cause}")
        document = reply.output[reply.output.rfind('{\n "format"') :]  # a login script may print
        measured = worker.MEASUREMENT.loads(document.encode(), f"the reply of {self._name}")
        pairs = zip(measured.answers, job.photos, strict=True)
        return replace(measured, answers=tuple(replace(a, name=p.path.name) for a, p in pairs))

    def _send(self, files: dict[str, Path], what: str) -> None:
        if wanted := {name: path for name, path in files.items() if name not in self._present}:
            parcel = Parcel.of(wanted)
            gather = partial(self._call, "gather", checksums=parcel.checksums, sizes=parcel.sizes)
            parcel.send(what, gather, partial(self._call, "receive"))
            self._present |= wanted.keys()

    def _call(self, step: str, data: bytes = b"", **arguments: Any) -> dict[str, Any]:
        try:
            return call(self._link, RECEIVER, data, step=step, arguments=arguments)
        except DeviceLostError:
            raise
        except LeafedgeError as error:
            raise LeafedgeError(f"{self._name}: {error}") from error

    def _send_bundle(self, folder: Path, bundle: Bundle) -> str:
        there = f"bundles/{_name_for(sha256_of(folder / BUNDLE_FILE))}"
        files = {f"{there}/{name}": path for name, path in files_for_device(folder, bundle).items()}
        self._send(files, str(folder))
        return there

    def _find_python(self, folder: Path, there: str, formats: list[str]) -> str:
        """The bundle's own Python, or else an earlier bundle's, or else the system's."""
        own = f"{there}/.venv/bin/python"
        install = f"sh {there}/install.sh"
        installed, *others = map(worker.portable_package, formats)
        for runtime in set(others) - {installed}:
            install += f" && {own} -m pip install {runtime}"
        has_kit = (folder / "install.sh").is_file()
        if self._setup and has_kit:
            log.info(f"running install.sh on {self._name}")
            reply = self._link.run(f"({install}) >&2", show=True)
            if reply.status:
                raise InputError(f"install.sh failed on {self._name}: {reply.error}")
        listed = self._link.run("ls -dt bundles/*/.venv/bin/python").output.splitlines()
        pythons = sorted((p for p in listed if p.startswith("bundles/")), key=lambda p: p != own)
        faults = []
        for python in map(shlex.quote, [*pythons, "python3"]):
            check = f"{self._worker(python)} check {shlex.join(formats)}"
            reply = self._link.run(f"{python} -c {shlex.quote(_NEW_ENOUGH)} && {check}")
            if not reply.status:
                return python
            faults.append(reply.error)
        address = self._link.address
        command = ["ssh", *address.arguments, f"cd {shlex.quote(address.folder)} && {install}"]
        fix = f"Add --setup, or run: {shlex.join(command)}"
        if self._setup or not has_kit:
            fix = "Export it again for the device's own --target, which gives it a new install.sh."
        raise InputError(f"the Python on {self._name} cannot run {folder} ({faults[0]}). {fix}")

    def _worker(self, python: str) -> str:
        return f"PYTHONPATH={self._runner} {python} -m {worker.__name__}"


def _name_for(*content: object) -> str:
    """Files on the device are named by their content, so that none overwrites another."""
    return digest(*content)[:12]
