#version 450
// Parallax mapping: each pixel marches until its ray is under the height map.
layout(binding = 0) uniform sampler2D heights;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main()
{
    vec2 at = uv, dx = dFdx(uv), dy = dFdy(uv);
    for (float depth = 0; depth < 1; depth += 0.1)
    {
        if (texture(heights, at).r * uv.x < depth)
            break;
        at += 0.02;
    }
    color = vec4(at, 0, 1);
}
