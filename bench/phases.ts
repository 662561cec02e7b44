import { CSVS } from '../src/olm/names.ts';
import type { Slot } from '../src/olm/types.ts';
import type { Manifest } from '../src/sandbox/admin.ts';
import type { Done } from './observer.ts';
import type { Measurement, Trial } from './trial.ts';

const REVERTS = 25;
const NEW_NAMESPACES = 7;
/** Between samples, so that each meets a subject at rest. */
const GAP_MS = 200;

const filled: Done = (now) => now?.hasStatus === true;
const changed: Done = (now, before) => now?.version !== before?.version;
/** One step of the generation is the edit, and the next is its revert. */
const reverted: Done = (now, before) => (now?.generation ?? 0) >= (before?.generation ?? 0) + 2;

/** Seconds from the action's reply until the observer has seen its effect. */
async function timed(trial: Trial, slots: Slot[], done: Done, act: () => Promise<unknown>): Promise<number> {
  const seen = trial.observer.expect(slots, done, trial.signal);
  await act();
  trial.nudge();
  const startedAt = performance.now();
  await seen;
  return (performance.now() - startedAt) / 1000;
}

function tamper(trial: Trial, slot: Slot): Promise<unknown> {
  return trial.workload.admin.patch(CSVS, slot, { spec: { displayName: 'Tampered' } });
}

/** Different copies, spread over operators and namespaces. */
function spread(slots: Slot[], count: number, offset: number): Slot[] {
  const step = Math.max(1, Math.floor(slots.length / count));
  return slots.filter((_, index) => index % step === offset % step).slice(0, count);
}

/** A phase that changes the first primary, at one write for each of its copies. */
function bulk(done: Done, act: (trial: Trial, primary: Slot) => Promise<unknown>): Phase['run'] {
  return (trial) => {
    const [csv] = trial.csvs as [Manifest];
    const slots = trial.slots([csv]);
    const primary = { namespace: trial.workload.home, name: csv.metadata.name };
    return trial.measure(async () => ({
      floorWrites: slots.length,
      samples: [await timed(trial, slots, done, () => act(trial, primary))],
    }));
  };
}

interface Phase {
  /** It needs a subject that watches, which the bare loop does not. */
  reactive: boolean;
  run: (trial: Trial, idleMs: number) => Promise<Measurement | undefined>;
}

export const PHASES = {
  'fan-out': {
    reactive: false,
    run: (trial) => {
      const slots = trial.slots(trial.csvs);
      const enable = (): Promise<void> => trial.workload.admin.setCopiesDisabled(false);
      return trial.measure(async () => ({
        floorWrites: 2 * slots.length,
        samples: [await timed(trial, slots, filled, enable)],
      }));
    },
  },
  idle: {
    reactive: true,
    run: (trial, idleMs) => trial.measure(() => trial.pause(idleMs).then(() => ({ floorWrites: 0 }))),
  },
  revert: {
    reactive: true,
    run: (trial) =>
      trial.measure(async () => {
        const samples = [];
        for (const slot of spread(trial.slots(trial.csvs), REVERTS, 0)) {
          samples.push(await timed(trial, [slot], reverted, () => tamper(trial, slot)));
          await trial.pause(GAP_MS);
        }
        return { floorWrites: samples.length, samples };
      }),
  },
  'primary-edit': {
    reactive: false,
    run: bulk(changed, ({ workload }, primary) =>
      workload.admin.patch(CSVS, primary, { spec: { displayName: 'Edited' } }),
    ),
  },
  'status-change': {
    reactive: false,
    // OLM leaves this field alone while the phase stays, and a slim copy keeps it.
    run: bulk(changed, ({ workload }, primary) =>
      workload.admin.patchStatus(CSVS, primary, { lastTransitionTime: '2025-06-01T00:00:00Z' }),
    ),
  },
  'new-namespace': {
    reactive: true,
    run: (trial) =>
      trial.measure(async () => {
        const samples = [];
        while (samples.length < NEW_NAMESPACES) {
          const name = trial.workload.nextTarget();
          samples.push(
            await timed(trial, trial.slots(trial.csvs, [name]), filled, () =>
              trial.workload.addNamespace(name),
            ),
          );
          await trial.pause(GAP_MS);
        }
        return { floorWrites: 2 * trial.csvs.length * samples.length, samples };
      }),
  },
  restart: {
    reactive: true,
    run: async (trial) => {
      const slots = trial.slots(trial.csvs);
      const slot = slots[Math.floor(slots.length / 2)] as Slot;
      await trial.stop();
      await timed(trial, [slot], changed, () => tamper(trial, slot));
      return trial.measure(async () => ({
        floorWrites: 1,
        samples: [await timed(trial, [slot], changed, () => trial.start())],
      }));
    },
  },
  'revert-in-fan-out': {
    reactive: true,
    // An edit of the first primary fans out, while copies of the others are tampered with one by one.
    run: async (trial) => {
      const [first, ...others] = trial.csvs as [Manifest, ...Manifest[]];
      if (others.length === 0) return undefined;
      const { admin, home } = trial.workload;
      const bulkSlots = trial.slots([first]);
      return trial.measure(async () => {
        const written = trial.observer.expect(bulkSlots, changed, trial.signal);
        await admin.patch(
          CSVS,
          { namespace: home, name: first.metadata.name },
          { spec: { displayName: 'Edited again' } },
        );
        const samples = [];
        for (const slot of spread(trial.slots(others), REVERTS, 1)) {
          samples.push(await timed(trial, [slot], reverted, () => tamper(trial, slot)));
          if (trial.observer.outstanding === 0) break;
        }
        await written;
        return { floorWrites: bulkSlots.length + samples.length, samples };
      });
    },
  },
  uninstall: {
    reactive: false,
    run: bulk(
      (now) => !now,
      ({ workload }, primary) => workload.admin.remove(CSVS, primary),
    ),
  },
} satisfies Record<string, Phase>;

export type PhaseName = keyof typeof PHASES;
export const PHASE_NAMES = Object.keys(PHASES) as PhaseName[];
