"""Analyse generated road networks with NetworkX: routes, flows, centrality and districts."""

import zlib

import networkx as nx

TOWN_COUNT = 7
GRID_SIZE = 22
seed = 53


def get_random_int(limit):
    global seed
    seed = (seed * 1103515245 + 12345) % 2**31
    return (seed >> 8) % limit


def generate_road_network():
    graph = nx.grid_2d_graph(GRID_SIZE, GRID_SIZE)
    junctions = list(graph)
    for _ in range(GRID_SIZE * 4):
        start, end = junctions[get_random_int(len(junctions))], junctions[get_random_int(len(junctions))]
        if start != end:
            graph.add_edge(start, end)
    for _, _, road in graph.edges(data=True):
        road.update(weight=1 + get_random_int(1000), capacity=5 + get_random_int(50))
    return graph


def analyse_network(graph):
    junctions = list(graph)
    depots = [junctions[get_random_int(len(junctions))] for _ in range(40)]
    distance = sum(sum(nx.single_source_dijkstra_path_length(graph, d).values()) for d in depots)
    flow = sum(nx.maximum_flow_value(graph, junctions[i], junctions[-1 - i]) for i in range(1, 5))
    spanning_weight = int(nx.minimum_spanning_tree(graph).size("weight"))
    centrality = nx.betweenness_centrality_subset(graph, depots, junctions, weight="weight")
    busiest = max(junctions, key=lambda junction: round(centrality[junction], 3))
    low_capacity_graph = nx.subgraph_view(graph, filter_edge=lambda u, v: graph[u][v]["capacity"] < 32)
    districts = sorted(len(part) for part in nx.connected_components(low_capacity_graph))
    reachable_counts = [len(nx.single_source_shortest_path_length(low_capacity_graph, depot, 12)) for depot in depots]
    matching = nx.max_weight_matching(graph.subgraph(junctions[: GRID_SIZE * 12]).copy())
    matching_weight = sum(graph[u][v]["weight"] for u, v in matching)
    return distance, flow, spanning_weight, busiest, matching_weight, districts, reachable_counts


def main():
    results = [analyse_network(generate_road_network()) for _ in range(TOWN_COUNT)]
    print("first", *results[0][:5])
    print("last", *results[-1][:5])
    print("crc32", zlib.crc32(repr(results).encode()))


if __name__ == "__main__":
    main()
