"""All that touches the parts of Beam that are not public. pyproject.toml bounds Beam's version to match.

Beam's own worker processes talk gRPC on every network interface, get one fixed share of each stage, and hang the
driver when they die. So FnApiRunner plans and shuffles as always, but its bundles go down pipes to our processes,
each of which runs Beam's own in-process worker.
"""

import argparse
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partialmethod
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn

from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability import python_urns
from apache_beam.portability.api import beam_fn_api_pb2, beam_provision_api_pb2
from apache_beam.runners.portability.fn_api_runner import fn_runner, worker_handlers
from apache_beam.runners.worker import data_plane, statesampler

from ..records.errors import UsageError


class Bundle(NamedTuple):
    stage: bytes  # its description
    request: bytes
    inputs: bytes


def end_bundles_promptly() -> None:
    """Each bundle ends by waiting for Beam's profiler thread, which sleeps for up to 200 ms. For our processes only."""
    sampler = statesampler.StateSampler
    sampler.__init__ = partialmethod(sampler.__init__, sampling_period_ms=4)


class BundleRunner:
    """Runs bundles in this process."""

    def __init__(self) -> None:
        self._stages: dict[str, Any] = {}
        manager = SimpleNamespace(_process_bundle_descriptors=self._stages)
        self._handler = worker_handlers.EmbeddedWorkerHandler(None, worker_handlers.StateServicer(), None, manager)

    def run(self, bundle: Bundle) -> bytes:
        request = beam_fn_api_pb2.InstructionRequest.FromString(bundle.request)
        if (name := request.process_bundle.process_bundle_descriptor_id) not in self._stages:
            self._stages[name] = beam_fn_api_pb2.ProcessBundleDescriptor.FromString(bundle.stage)
        channel = self._handler.data_conn
        channel.inverse()._inputs = list(beam_fn_api_pb2.Elements.FromString(bundle.inputs).data)
        self._handler.push(request)
        outputs, channel._inputs = channel._inputs, []
        return bytes(beam_fn_api_pb2.Elements(data=outputs).SerializeToString())


class _Forwarder(worker_handlers.EmbeddedWorkerHandler):  # type: ignore[misc]
    """Looks like an in-process worker to the runner. It carries no state, timers or side inputs: our graph has none."""

    def __init__(self, send: Callable[[Bundle], bytes], state: Any, provision_info: Any, manager: Any) -> None:
        worker_handlers.WorkerHandler.__init__(self, self, data_plane.InMemoryDataChannel(), state, provision_info)
        self.control_conn, self.data_conn = self, self.data_plane_handler
        self._send, self._stages = send, manager._process_bundle_descriptors

    def push(self, request: Any) -> Any:
        channel = self.data_conn
        inputs, channel.inverse()._inputs = channel.inverse()._inputs, []
        if any(element.data for element in inputs):
            stage = self._stages[request.process_bundle.process_bundle_descriptor_id]
            elements = beam_fn_api_pb2.Elements(data=inputs)
            outputs = self._send(
                Bundle(stage.SerializeToString(), request.SerializeToString(), elements.SerializeToString())
            )
            channel._inputs += beam_fn_api_pb2.Elements.FromString(outputs).data
        response = beam_fn_api_pb2.InstructionResponse(instruction_id=request.instruction_id, process_bundle={})
        return worker_handlers.ControlFuture(request.instruction_id, response)

    def stop_worker(self) -> None:
        pass


_senders: dict[str, Callable[[Bundle], bytes]] = {}


@worker_handlers.WorkerHandler.register_environment(python_urns.EMBEDDED_PYTHON, None)  # type: ignore[untyped-decorator]
def _make_handler(payload: None, state: Any, provision_info: Any, manager: Any) -> Any:
    """Any pipeline but ours gets the handler that it always got."""
    if send := _senders.get(provision_info.provision_info.retrieval_token):
        return _Forwarder(send, state, provision_info, manager)
    return worker_handlers.EmbeddedWorkerHandler(payload, state, provision_info, manager)


def _is_not_about_threads(record: logging.LogRecord) -> bool:
    """Beam warns that in-process workers share one core, which forwarding ones do not."""
    return "direct_running_mode" not in str(record.msg)


@contextmanager
def forwarding_runner(send: Callable[[Bundle], bytes], bundles: int) -> Iterator[tuple[Any, Any]]:
    """A runner and its options. It cuts each stage into `bundles`, and calls `send` for each on its own thread."""
    token = f"shardwright-{id(send)}"
    _senders[token] = send
    fn_runner._LOGGER.addFilter(_is_not_about_threads)
    try:
        info = fn_runner.ExtendedProvisionInfo(beam_provision_api_pb2.ProvisionInfo(retrieval_token=token))
        yield (
            fn_runner.FnApiRunner(provision_info=info),
            PipelineOptions([f"--direct_num_workers={bundles}", "--no_pipeline_type_check"]),
        )
    finally:
        del _senders[token]


class _Parser(argparse.ArgumentParser):
    add_value_provider_argument = argparse.ArgumentParser.add_argument

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}.")


def _parser() -> argparse.ArgumentParser:
    with suppress(ImportError):  # its options exist only once it is imported
        import apache_beam.runners.dask.dask_runner  # noqa: F401
    parser = _Parser(add_help=False, allow_abbrev=False, conflict_handler="resolve")
    for group in PipelineOptions.__subclasses__():
        if group.__module__.startswith("apache_beam."):
            group._add_argparse_args(parser)
    return parser


def beam_flags() -> dict[str, bool]:
    """Whether each of Beam's flags takes a value."""
    return {name: action.nargs != 0 for action in _parser()._actions for name in action.option_strings}


def parse_beam_args(args: Sequence[str]) -> dict[str, Any]:
    """The options that differ from Beam's defaults."""
    defaults = vars(_parser().parse_args([]))
    return {name: value for name, value in vars(_parser().parse_args(args)).items() if value != defaults[name]}


def dataflow_errors(result: Any) -> list[str]:
    """The error messages of a Dataflow job."""
    messages, _ = result._runner.dataflow_client.list_messages(result.job_id(), minimum_importance="JOB_MESSAGE_ERROR")
    return [message.message_text for message in messages]
