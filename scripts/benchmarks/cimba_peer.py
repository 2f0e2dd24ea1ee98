"""The models of `processes`, as Cimba has them. It is a module of its own, as it is optional."""

import cimba as cb
from cimba import inputs


class TwoProcesses(cb.Model):
    """The first example of Cimba's manual."""

    interarrival: cb.Input[float] = inputs.dist.exponential(mean=1 / 0.75)
    service_time: cb.Input[float] = inputs.dist.exponential(mean=1)
    queue: cb.Container
    answer: cb.Output[float]

    @cb.process
    def arrivals(self):
        while True:
            cb.hold(self.interarrival.next())
            self.queue.put(1)

    @cb.process
    def server(self):
        while True:
            self.queue.get(1)
            cb.hold(self.service_time.next())

    @cb.on_end
    def measure(self):
        self.answer = self.queue.mean_level()


class Customer(cb.Model):
    bank: cb.Ref["Bank"]

    @cb.process
    def visit(self):
        bank, arrived = self.bank, cb.now()
        bank.tellers.acquire()
        bank.wait.record(cb.now() - arrived)
        cb.hold(bank.service_time.next())
        bank.tellers.release()
        cb.release(self)


class Bank(cb.Model):
    interarrival: cb.Input[float] = inputs.dist.exponential(mean=1)
    service_time: cb.Input[float] = inputs.dist.exponential(mean=1.5)
    tellers: cb.Resource = cb.Resource(capacity=2)
    wait: cb.Dataset
    answer: cb.Output[float]

    @cb.process
    def source(self):
        while True:
            cb.hold(self.interarrival.next())
            cb.spawn(Customer, bank=self)

    @cb.on_end
    def measure(self):
        self.answer = self.wait.sample_mean()


def bank(servers: int, service: float) -> Bank:
    model = Bank()
    model.tellers = cb.Resource(capacity=servers)
    model.service_time = inputs.dist.exponential(mean=service)
    return model


def answer(model: cb.Model, until: float) -> float:
    experiment = cb.Experiment(model, window=cb.Window(duration=until), seed=1)
    return float(experiment.run(workers=1, on_failure="raise")[model].answer.values.mean())
