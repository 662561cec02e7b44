import { setFlagsFromString } from 'node:v8';

// Nearly all that we allocate dies at once, yet left to grow, V8's young generation takes 32 MiB.
// Set here, since a `bin` cannot portably pass --max-semi-space-size, and before any other module
// has had time to make it grow.
setFlagsFromString('--semi-space-growth-factor=1');
// Where memory is plentiful V8 lets the heap reach four times what is live. Ours is small and quick to collect.
setFlagsFromString('--heap-growing-percent=40');
