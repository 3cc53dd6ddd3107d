enable subgroups;
// One wave takes a million steps, with something for each pane to look a long way back for.
@group(0) @binding(0) var<storage, read_write> results: array<u32>;
var<workgroup> tile: array<u32, 64>;

fn scramble(x: u32) -> u32 {
    return (x ^ (x >> 15)) * 0x2c1b3c6du;
}

@compute @workgroup_size(32)
fn main(@builtin(local_invocation_index) thread: u32) {
    var state = thread + 1;
    var recent: array<u32, 4>;
    for (var turn = 0u; turn < select(50000u, 10u, thread == 5); turn++) {
        state = scramble(state + turn);
        if (state & 1) == 1 {
            recent[turn % 3] = subgroupAdd(state);
        }
        tile[thread] = state;
    }
    results[thread] = state + recent[1];
}
