import { once } from 'node:events';
import { createServer, type Server } from 'node:net';
import { Child } from '../src/sandbox/child.ts';
import { isolatedEnv } from '../src/sandbox/controller-process.ts';

/** OLM has no flag for the address of its health server, and binds this port on every interface. */
const HEALTH_PORT = 8080;

/**
 * A real `olm` binary. Its health port is taken on loopback first, so that OLM's own bind fails,
 * which it logs and survives. Only Linux refuses that second bind.
 */
export class OlmProcess {
  child: Child | undefined;
  #guard: Server | undefined;

  constructor(
    private readonly binary: string,
    private readonly kubeconfig: string,
    private readonly args: string[] = [],
  ) {
    if (process.platform !== 'linux') throw new Error('OLM can be kept to loopback only on Linux');
  }

  async start(): Promise<void> {
    if (!this.#guard) {
      const guard = createServer((socket) => socket.destroy());
      await once(guard.listen(HEALTH_PORT, '127.0.0.1'), 'listening');
      this.#guard = guard;
    }
    const args = ['--namespace=default', '--writeStatusName=', ...this.args];
    // The name it is called by is its field manager.
    const child = new Child(this.binary, args, {
      argv0: 'olm',
      env: isolatedEnv({ KUBECONFIG: this.kubeconfig }),
    });
    this.child = child;
    void child.exited.then(async (code) => {
      // On a new cluster OLM labels some objects and exits, expecting to be started again.
      if (code === 0 && this.child === child) await this.start();
    });
  }

  async stop(): Promise<void> {
    const { child } = this;
    this.child = undefined;
    await child?.stop();
    if (this.#guard) await once(this.#guard.close(), 'close');
    this.#guard = undefined;
  }
}
