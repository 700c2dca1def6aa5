"""A graph whose edges, written out by name, would pass what gRPC clients take by default."""

from nextspeaker_protos.v1 import graphs_pb2

_LARGEST_BYTES = 4 * 2**20
_END = "END"


def number_targets(graph: graphs_pb2.Graph) -> None:
    if graph.ByteSize() > _LARGEST_BYTES:
        numbers = {name: number for number, name in enumerate(_names_in(graph))}
        for speaker in graph.speakers:
            speaker.target_numbers.extend(numbers[name] for name in speaker.targets)
            speaker.ClearField("targets")


def name_targets(graph: graphs_pb2.Graph) -> None:
    names = _names_in(graph)
    for speaker in graph.speakers:
        speaker.targets.extend(names[number] for number in speaker.target_numbers)
        speaker.ClearField("target_numbers")


def _names_in(graph: graphs_pb2.Graph) -> list[str]:
    return [*(speaker.name for speaker in graph.speakers), _END]
