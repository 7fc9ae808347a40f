import { SetupError } from '../../src/infra/errors.js';
import type { Topology } from '../stores/redis-farm.js';
import { FAULTS } from './faults.js';
import type { SeededRandom } from './seeded-random.js';

export interface ScheduledFault {
  name: string;
  atMs: number;
  forMs: number;
}

const fits = (name: string, topology: Topology): boolean => FAULTS[name]?.only?.includes(topology) ?? true;

function pickFaults(random: SeededRandom, topology: Topology): string[] {
  // A Redis failover is what the other topologies are run for.
  let choices = Object.keys(FAULTS)
    .filter((name) => fits(name, topology))
    .flatMap((name) =>
      FAULTS[name]?.only && topology !== 'standalone' ? Array<string>(6).fill(name) : name,
    );
  return Array.from({ length: random.between(2, 4) }, () => {
    const name = random.pick(choices);
    choices = choices.filter((other) => FAULTS[other]?.kind !== FAULTS[name]?.kind);
    return name;
  });
}

/** Faults that overlap: those that are named, or else two to four. */
export function scheduleFor(
  random: SeededRandom,
  topology: Topology,
  names = pickFaults(random, topology),
): ScheduledFault[] {
  const unsupported = names.find((name) => !fits(name, topology));
  if (unsupported)
    throw new SetupError(`"${unsupported}" needs another seed, since this one's Redis is ${topology}.`);
  if (new Set(names.map((name) => FAULTS[name]?.kind)).size < names.length)
    throw new SetupError('Two of those faults are of one kind, and would undo each other.');
  return names
    .map((name) => ({ name, atMs: random.between(500, 3500), forMs: random.between(800, 3500) }))
    .sort((a, b) => a.atMs - b.atMs);
}
