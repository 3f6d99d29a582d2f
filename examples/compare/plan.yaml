# Which strategy needs the fewest nodes at 1x, 2x and 4x load?
traces: [shop.yaml]
scripts: [std/scale]
parameters:
  factor: [1, 2, 4]
pools: ["48:cpu=8,memory=32Gi"]
configs: [least-allocated.yaml, most-allocated.yaml, packing.yaml]
seeds: 3
rank: [unplaced, peak_nodes_used]
