#!/usr/bin/env node
// The command that npm installs. npm starts it with the program on its first line, and the
// bundle's own first line names sh, which Windows lacks.
await import('../dist/tidegate.js');
