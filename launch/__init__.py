"""The command line, and the files that launch it on Dataflow. Its interface is the `shardwright` command."""

__all__: list[str] = []
