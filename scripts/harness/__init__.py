"""What scripts/gpu-test and scripts/bench share."""
