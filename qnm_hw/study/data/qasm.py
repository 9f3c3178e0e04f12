"""Qiskit's importer of OpenQASM 3, extended to the angles that Qiskit's exporter writes."""

import operator
from typing import Any

import numpy as np
import openqasm3
from openqasm3 import ast, visitor
from qiskit import QuantumCircuit
from qiskit_qasm3_import import ConversionError
from qiskit_qasm3_import.converter import ConvertVisitor

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "**": pow}
# NumPy's functions call the methods of a ParameterExpression. The language says arccos, and Qiskit acos.
_FUNCTIONS = {
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "arcsin", "arccos", "arctan", "exp", "log")},
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "abs": abs,
    "pow": pow,
    "sqrt": lambda value: value**0.5,
}


def load_qasm(text: str) -> QuantumCircuit:
    """Convert a program whose angles may hold functions, powers and products of its inputs."""
    program = openqasm3.parse(text)
    # The importer binds a gate's arguments alphabetically, so `g(theta, phi)` would swap them.
    for gate in program.statements:
        if isinstance(gate, ast.QuantumGateDefinition) and gate.arguments:
            names = {argument.name: f"#{k:05d}" for k, argument in enumerate(gate.arguments)}
            for node in (*gate.arguments, *gate.body):
                _Renamer().visit(node, names)
    return _Converter().convert(program).circuit


class _Renamer(visitor.QASMVisitor):
    def visit_Identifier(self, node: ast.Identifier, names: dict[str, str]) -> None:
        node.name = names.get(node.name, node.name)


class _Converter(ConvertVisitor):
    def _resolve_angle(self, node: ast.Expression, context: Any) -> Any:
        try:
            return super()._resolve_angle(node, context)
        except ConversionError:
            if isinstance(node, ast.FunctionCall) and node.name.name in _FUNCTIONS:
                function, operands = _FUNCTIONS[node.name.name], node.arguments
            elif isinstance(node, ast.BinaryExpression) and node.op.name in _OPERATORS:
                function, operands = _OPERATORS[node.op.name], [node.lhs, node.rhs]
            elif isinstance(node, ast.UnaryExpression) and node.op.name == "-":
                function, operands = operator.neg, [node.expression]
            else:
                raise
        return function(*(self._resolve_angle(operand, context) for operand in operands))
