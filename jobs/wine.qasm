// Four features on a chain of four qubits, with an interaction between neighbours.
OPENQASM 3.0;
include "stdgates.inc";
input float alcohol;
input float flavanoids;
input float color_intensity;
input float proline;
qubit[4] q;

h q;
rz(alcohol) q[0];
rz(flavanoids) q[1];
rz(color_intensity) q[2];
rz(proline) q[3];

cx q[0], q[1];
rz(alcohol * flavanoids) q[1];
cx q[0], q[1];
cx q[2], q[3];
rz(color_intensity * proline) q[3];
cx q[2], q[3];
cx q[1], q[2];
rz(flavanoids * color_intensity) q[2];
cx q[1], q[2];
