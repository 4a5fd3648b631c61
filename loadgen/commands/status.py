from dataclasses import asdict

from loadgen import loader, options
from loadgen.display import figure, print_table, size


def command(
    cluster: options.ClusterOption = options.DEFAULT_CLUSTER, json: options.JsonOption = None
) -> None:
    """Show a cluster's nodes and what they hold."""
    client, status = loader.connect(cluster)
    work = f"working on {status.pending:,} profiles" if status.pending else "learning"
    state = "settled" if status.settled else work
    if not (status.complete or status.pending):
        state = "waiting for nodes"
    print(f"{client.url}: {status.nodes} live node(s), {status.purpose} data, {state}")
    print(
        f"{status.ratings:,} ratings, {status.events:,} events, {status.users:,} users, "
        f"{status.items:,} items, {status.links:,} links"
    )
    if not status.complete:
        print("These counts may be too low: some users' nodes are down or catching up.")
    print(f"{status.rounds:,} rounds, {status.messages:,} messages, {size(status.bytes)} sent\n")
    print_table(
        ["node", "address", "state", "users", "ratings", "stored rows", "peak memory", "CPU s"],
        [
            [
                node.id,
                node.address,
                "not ready" if node.state == "alive" and not node.ready else node.state,
                *(figure(count, ",") for count in (node.users, node.ratings, node.stored_rows)),
                size(node.memory),
                figure(node.cpu_seconds, ",.1f"),
            ]
            for node in status.members
        ],
        names=3,
    )
    for node in status.members:
        if node.state == "dead":
            print(
                f"The rows of {node.id} lack its copy until it runs again. "
                f"If its folder is lost, run `loadgen retire {node.id}`."
            )
    options.write_json(json, asdict(status))
