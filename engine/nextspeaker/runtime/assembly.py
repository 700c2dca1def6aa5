"""Making an engine's services from its config."""

from typing import TYPE_CHECKING

from nextspeaker.authoring.config.schema import Config, TelemetryConfig
from nextspeaker.authoring.resolve import resolve_remote, resolve_tool
from nextspeaker.base.extras import needing
from nextspeaker.base.tracing import Tracing
from nextspeaker.knowledge.knowledge_base import KnowledgeBase
from nextspeaker.knowledge.local_model import LocalModel
from nextspeaker.providers.directory import Providers
from nextspeaker.providers.embeddings import ServedEmbeddings
from nextspeaker.providers.model_caller import ModelCaller
from nextspeaker.remotes.directory import Remotes
from nextspeaker.search.embedder import Embedder
from nextspeaker.speakers.services import SpeakerServices
from nextspeaker.telemetry.tracing import OtelTracing
from nextspeaker.tools.functions import Functions
from nextspeaker.tools.threads import Threads
from nextspeaker.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from nextspeaker.telemetry.metrics import Metrics


def embedder_for(config: Config, config_folder: str, providers: Providers) -> Embedder | None:
    if not (keys := config.embeddings):
        return None
    if keys.local:
        return LocalModel(keys.local, config_folder)
    return ServedEmbeddings(providers, keys.provider, keys.model)


def speaker_services(
    config: Config,
    config_folder: str,
    providers: Providers,
    knowledge: KnowledgeBase,
    tracing: Tracing,
    metrics: "Metrics | None",
) -> SpeakerServices:
    functions = Functions(config.functions, config_folder, Threads(config.max_threads))
    on_first_token = metrics.first_token.observe if metrics else lambda _: None
    offered_tools = {name: resolve_tool(tool) for name, tool in config.tools.items()}
    offered_remotes = {name: resolve_remote(keys) for name, keys in config.remotes.items()}
    remotes = Remotes(offered_remotes, config.input_limits, tracing)
    toolbox = Toolbox(offered_tools, functions, remotes, config.input_limits)
    return SpeakerServices(
        providers=providers,
        model_caller=ModelCaller(providers, tracing, on_first_token),
        functions=functions,
        remotes=remotes,
        toolbox=toolbox,
        tools_of=toolbox.tools_of,
        knowledge=knowledge,
        limits=config.input_limits,
        tracing=tracing,
    )


def telemetry_for(config: TelemetryConfig) -> tuple[Tracing, "Metrics | None"]:
    with needing("otel", "Telemetry"):
        tracing = OtelTracing() if config.traces else Tracing()
        if not config.metrics:
            return tracing, None
        from nextspeaker.telemetry.metrics import Metrics

        return tracing, Metrics()
