"""An entity-component system: each system selects entities by their component types."""

from dataclasses import dataclass


@dataclass
class Position:
    x: float
    y: float


@dataclass
class Velocity:
    x: float
    y: float


@dataclass
class Health:
    points: int


@dataclass
class Poison:
    strength: int


class Entity:
    def __init__(self, *components):
        self.components = {type(component): component for component in components}

    def __contains__(self, component_type):
        return component_type in self.components

    def __getitem__(self, component_type):
        return self.components[component_type]


class System:
    required_types = ()

    def __call__(self, entities):
        for entity in entities:
            if all(component_type in entity for component_type in self.required_types):
                self.update(*[entity[component_type] for component_type in self.required_types])


class MotionSystem(System):
    required_types = (Position, Velocity)

    def update(self, position, velocity):
        position.x += velocity.x
        position.y += velocity.y


class BoundarySystem(System):
    required_types = (Position, Velocity)

    def update(self, position, velocity):
        if abs(position.x) > 50:
            velocity.x = -velocity.x


class PoisonSystem(System):
    required_types = (Health, Poison)

    def update(self, health, poison):
        health.points = max(0, health.points - poison.strength)


def create_entity(number):
    components = [Position(number % 40, 0.0), Velocity(number % 7 * 0.5, 0.25), Health(900), Poison(number % 5)]
    return Entity(*[component for index, component in enumerate(components) if (number + 1) >> index & 1 or index == 0])


def run():
    entities = [create_entity(number) for number in range(300)]
    for _ in range(200):
        for system in (MotionSystem(), BoundarySystem(), PoisonSystem()):
            system(entities)
    health = sum(entity[Health].points for entity in entities if Health in entity)
    return health, sum(entity[Position].x for entity in entities)


print(run())
