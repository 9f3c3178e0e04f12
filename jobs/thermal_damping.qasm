// Amplitude damping into a warm bath. q[0] is the system, q[1] the bath, and q[2] makes the bath mixed.
OPENQASM 3.0;
include "stdgates.inc";
input float theta;   // cos(theta/2) is the coherence that the system keeps
input float warmth;  // sin(warmth/2)^2 is the bath's excited population
qubit[3] q;

h q[0];
ry(warmth) q[1];
cx q[1], q[2];

// The system and the bath exchange an excitation.
cx q[1], q[0];
cry(theta) q[0], q[1];
cx q[1], q[0];
