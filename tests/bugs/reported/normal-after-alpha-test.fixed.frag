#version 450
// A cut-out leaf, whose normal comes from derivatives.
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main()
{
    vec3 surface = vec3(uv, uv.x * uv.y);
    vec3 normal = normalize(cross(dFdx(surface), dFdy(surface)));
    if (distance(uv, vec2(0.5)) > 0.4)
        discard;
    color = vec4(normal * 0.5 + 0.5, 1);
}
