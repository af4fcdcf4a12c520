"""Running the graph: on this machine's cores, on Dataflow, or on another of Beam's runners."""

__all__: list[str] = []
