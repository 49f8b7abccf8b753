"""A stack machine whose instructions are objects of ten classes."""


class Push:
    def __init__(self, value):
        self.value = value

    def execute_on(self, machine):
        machine.stack.append(self.value)


class Load:
    def __init__(self, name):
        self.name = name

    def execute_on(self, machine):
        machine.stack.append(machine.variables[self.name])


class Store(Load):
    def execute_on(self, machine):
        machine.variables[self.name] = machine.stack.pop()


class Operator:
    def execute_on(self, machine):
        right, left = machine.stack.pop(), machine.stack.pop()
        machine.stack.append(self.compute_result(left, right))


class Add(Operator):
    def compute_result(self, left, right):
        return left + right


class Multiply(Operator):
    def compute_result(self, left, right):
        return left * right


class Modulo(Operator):
    def compute_result(self, left, right):
        return left % right


class LessThan(Operator):
    def compute_result(self, left, right):
        return left < right


class Jump:
    def __init__(self, target):
        self.target = target

    def execute_on(self, machine):
        machine.program_counter = self.target


class JumpIfFalse(Jump):
    def execute_on(self, machine):
        if not machine.stack.pop():
            super().execute_on(machine)


class Machine:
    def __init__(self, **variables):
        self.stack, self.variables, self.program_counter = [], variables, 0

    def run_program(self, program):
        while self.program_counter < len(program):
            instruction = program[self.program_counter]
            self.program_counter += 1
            instruction.execute_on(self)
        return self.variables


PROGRAM = [
    *(Load("i"), Load("limit"), LessThan(), JumpIfFalse(17)),
    *(Load("total"), Push(31), Multiply(), Load("i"), Add(), Push(1000003), Modulo(), Store("total")),
    *(Load("i"), Push(1), Add(), Store("i"), Jump(0)),
]


def run():
    return Machine(i=0, total=7, limit=90000).run_program(PROGRAM)["total"]


print(run())
