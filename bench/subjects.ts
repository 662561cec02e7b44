import { basename, dirname, join } from 'node:path';
import { plainPolicy, type Policy } from '../src/olm/policy.ts';
import { Child } from '../src/sandbox/child.ts';
import { isolatedEnv, NODE_FLAGS } from '../src/sandbox/controller-process.ts';
import { until } from '../src/sandbox/until.ts';
import { OlmProcess } from './olm-process.ts';

export interface Running {
  /** Undefined for a moment while OLM restarts itself. */
  child(): Child | undefined;
  ready(signal: AbortSignal): Promise<unknown>;
  /** Tells a subject that does not watch that something has changed. */
  nudge?(): void;
  stop(): Promise<unknown>;
}

export interface Subject {
  name: string;
  kind: 'ours' | 'floor' | 'olm';
  /** What its copies must look like. */
  policy: Policy;
  start(kubeconfig: string, home: string): Promise<Running>;
}

function nodeProcess(args: string[], readyLine: string): Omit<Running, 'child'> & { child(): Child } {
  const child = new Child(process.execPath, [...NODE_FLAGS, ...args], { env: isolatedEnv() });
  const guard = (): void => child.assertRunning();
  return {
    child: () => child,
    ready: (signal) => until(readyLine, () => child.output.includes(readyLine), { signal, guard }),
    stop: () => child.stop('SIGTERM'),
  };
}

export function ours(slim: boolean): Subject {
  const bundle = join(dirname(import.meta.filename), 'csv-sync.js');
  // Metrics and probes are on, as in the manifests.
  const flags = [
    '--metrics-bind-address=127.0.0.1:0',
    '--health-probe-bind-address=127.0.0.1:0',
    `--slim=${String(slim)}`,
  ];
  return {
    name: slim ? 'csv-sync --slim' : 'csv-sync',
    kind: 'ours',
    policy: {
      ...plainPolicy(),
      rules: slim ? [{ origin: '--slim', shape: { copy: 'Slim', keep: new Set() } }] : [],
    },
    start: (kubeconfig) =>
      Promise.resolve(
        nodeProcess([bundle, 'run', '--kubeconfig', kubeconfig, ...flags], 'caches are synced'),
      ),
  };
}

export function floor(): Subject {
  return {
    name: 'bare loop',
    kind: 'floor',
    policy: plainPolicy(),
    start(kubeconfig, home) {
      const running = nodeProcess([import.meta.filename, 'bare-loop', kubeconfig, home], 'ready');
      return Promise.resolve({ ...running, nudge: () => void running.child().process.kill('SIGUSR2') });
    },
  };
}

export function olm(binary: string): Subject {
  return {
    name: basename(binary),
    kind: 'olm',
    policy: plainPolicy(),
    async start(kubeconfig) {
      const olmProcess = new OlmProcess(binary, kubeconfig);
      await olmProcess.start();
      // It shows that it is ready by installing the operators.
      return { child: () => olmProcess.child, ready: () => Promise.resolve(), stop: () => olmProcess.stop() };
    },
  };
}
