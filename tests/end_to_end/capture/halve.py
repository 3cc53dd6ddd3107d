"""A wgpu program: two sums at dynamic offsets, the second indirect, and then a texture is halved."""

import os
from array import array

os.environ["WGPU_BACKEND_TYPE"] = "Vulkan"
import wgpu  # noqa: E402

SUM = """
@group(0) @binding(0) var<storage, read> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> total: atomic<u32>;
@compute @workgroup_size(32) fn sum(@builtin(global_invocation_id) id: vec3u) {
    atomicAdd(&total, values[id.x]);
}"""
HALVE = """
@group(0) @binding(0) var large: texture_2d<f32>;
@group(0) @binding(1) var blend: sampler;
@group(0) @binding(2) var small: texture_storage_2d<rgba8unorm, write>;
@compute @workgroup_size(8, 8) fn halve(@builtin(global_invocation_id) id: vec3u) {
    textureStore(small, id.xy, textureSampleLevel(large, blend, (vec2f(id.xy) + 0.5) / 8.0, 0.0));
}"""

device = wgpu.gpu.request_adapter_sync().request_device_sync()


def pipeline(code, layout, resources):
    stage = {"module": device.create_shader_module(code=code)}
    made = device.create_compute_pipeline(layout=layout, compute=stage)
    entries = [{"binding": at, "resource": each} for at, each in enumerate(resources)]
    return made, device.create_bind_group(layout=made.get_bind_group_layout(0), entries=entries)


values = device.create_buffer_with_data(data=array("I", range(128)), usage="STORAGE")
total = device.create_buffer(size=4, usage="STORAGE|COPY_SRC")
counts = device.create_buffer_with_data(data=array("I", [2, 1, 1]), usage="INDIRECT")
kinds = [{"type": "read-only-storage", "has_dynamic_offset": True}, {"type": "storage"}]
entries = [{"binding": at, "visibility": "COMPUTE", "buffer": kind} for at, kind in enumerate(kinds)]
layout = device.create_pipeline_layout(bind_group_layouts=[device.create_bind_group_layout(entries=entries)])
summing, buffers = pipeline(SUM, layout, [{"buffer": values, "size": 256}, {"buffer": total}])

large = device.create_texture(size=(16, 16, 1), format="rgba8unorm", usage="TEXTURE_BINDING|COPY_DST")
small = device.create_texture(size=(8, 8, 1), format="rgba8unorm", usage="STORAGE_BINDING")
texels = bytes(at * 7 % 256 for at in range(1024))
device.queue.write_texture({"texture": large}, texels, {"bytes_per_row": 64}, (16, 16, 1))
blend = device.create_sampler(mag_filter="linear", min_filter="linear")
halving, textures = pipeline(HALVE, "auto", [large.create_view(), blend, small.create_view()])

encoder = device.create_command_encoder()
work = encoder.begin_compute_pass()
work.set_pipeline(summing)
work.set_bind_group(0, buffers, [0])
work.dispatch_workgroups(2)
work.set_bind_group(0, buffers, [256])
work.dispatch_workgroups_indirect(counts, 0)
work.set_pipeline(halving)
work.set_bind_group(0, textures)
work.dispatch_workgroups(1)
work.end()
device.queue.submit([encoder.finish()])
print("total", device.queue.read_buffer(total).cast("I")[0])
