// The largest of 32 numbers in each workgroup.
@group(0) @binding(0) var<storage, read_write> largest: array<atomic<u32>>;

@compute @workgroup_size(32)
fn main(
    @builtin(local_invocation_index) thread: u32,
    @builtin(workgroup_id) group: vec3u,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    let value = (thread * 7u + group.x) % 101u;
    let most = subgroupMax(value);
    if lane == 0u {
        atomicMax(&largest[group.x], most);
    }
}
