// Poses a point given in head axes. Shading stays in head axes.
uniform mat3 head_to_camera, body_to_head;
uniform vec3 position_mm;
uniform mat4 projection, head_to_shadow;
in vec3 in_point, in_normal;
in vec4 in_extra;
out vec3 point, normal;
out vec4 extra;

const vec3 NECK_MM = vec3(0, -75, -85);

void main() {
    float on_body = smoothstep(-95.0, -160.0, in_point.y + 0.55 * (in_point.z + 60.0));
    point = mix(in_point, body_to_head * (in_point - NECK_MM) + NECK_MM, on_body);
    normal = mix(in_normal, body_to_head * in_normal, on_body);
    extra = in_extra;
#ifdef SHADOW
    gl_Position = head_to_shadow * vec4(point, 1);
#else
    gl_Position = projection * vec4(head_to_camera * point + position_mm, 1);
#endif
}
