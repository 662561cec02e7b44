import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { basename } from 'node:path';

const running = new Set<ChildProcess>();

// The last resort, for an owner that dies of an uncaught error.
process.on('exit', () => running.forEach((child) => child.kill('SIGKILL')));

/** A process that we started, with the end of its output kept for error messages. */
export class Child {
  readonly process: ChildProcess;
  /** Resolves to the exit code, or null if a signal ended it or it never started. */
  readonly exited: Promise<number | null>;
  output = '';
  #ended = false;

  constructor(
    private readonly command: string,
    args: string[],
    { keepBytes = 16_384, ...options }: SpawnOptions & { keepBytes?: number } = {},
  ) {
    const child = (this.process = spawn(command, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options }));
    const keep = (text: string): void => {
      this.output = (this.output + text).slice(-keepBytes);
    };
    for (const stream of [child.stdout, child.stderr]) stream?.setEncoding('utf8').on('data', keep);
    running.add(child);
    this.exited = new Promise((resolve) => {
      child.on('error', (error) => keep(error.message));
      child.on('close', (code) => {
        running.delete(child);
        this.#ended = true;
        resolve(code);
      });
    });
  }

  assertRunning(): void {
    if (this.#ended)
      throw new Error(`${basename(this.command)} has exited: ${this.output.slice(-1500).trim()}`);
  }

  stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<number | null> {
    this.process.kill(signal);
    return this.exited;
  }
}

/** Ports that were free a moment ago, all different. */
export async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}
