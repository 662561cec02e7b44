import type { Setup } from '../inputs.ts';

/** In the order of the run: the main comparison comes first, and minimal copies come just before OLM's. */
export const STATES = ['none', 'minimal', 'olm', 'slim', 'full'] as const;
export type State = (typeof STATES)[number];

/** `switch` is the hand-back from minimal copies to OLM, and the switch from OLM to minimal copies. */
export const STEPS = ['rest', 'restarts', 'upgrade', 'switch'] as const;
export type Step = (typeof STEPS)[number];

export interface AtRest {
  etcdBytes: number | undefined;
  heapBytes: number | undefined;
  /** The objects in that heap, without the gaps between them. */
  liveHeapBytes: number | undefined;
  olmRssBytes: number | undefined;
  ourRssBytes: number | undefined;
  listBytes: number;
}

export interface Activity {
  /** From the action to the last change of a CSV. */
  seconds: number;
  /** To CSVs, as the API server counts them, less those that changed a primary. */
  writes: number;
  succeeded: number;
  /** Of copies, as a watch shows them. */
  changes: number;
  serverCpuSeconds: number | undefined;
}

export interface StateResult {
  rest?: AtRest;
  restarts?: Activity;
  upgrade?: Activity;
}

export interface Move extends Activity {
  from: State;
  to: State;
}

export interface WholeResults {
  setup: Setup;
  namespaces: number;
  copies: number;
  baseline: State;
  /** What this run could not measure, or not as the method asks. */
  leftOut: string[];
  states: Partial<Record<State, StateResult>>;
  moves: Move[];
  failures: string[];
}
