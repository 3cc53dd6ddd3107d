enable subgroups;
// An inclusive prefix sum over each workgroup, of the odd values alone.
@group(0) @binding(0) var<storage> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> sums: array<u32>;
var<workgroup> totals: array<u32, 16>;
override scale: u32 = 1;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32,
        @builtin(subgroup_size) lanes: u32, @builtin(subgroup_invocation_id) lane: u32) {
    let value = values[id.x];
    let wave = thread / lanes;
    var own = value * (value & 1);
    let total = subgroupAdd(own);
    var prefix = subgroupExclusiveAdd(own);
    if (value & 1) == 0 {
        own = subgroupMin(own);
    }
    if lane == 0 {
        totals[wave] = total;
    }
    workgroupBarrier();
    for (var earlier = 0u; earlier < wave; earlier++) {
        prefix += totals[earlier];
    }
    sums[id.x] = (prefix + own) * scale;
}
