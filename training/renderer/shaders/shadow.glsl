// Only the depth is kept.
void main() { colour = vec4(1); }
