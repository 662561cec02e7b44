import { execFileSync } from 'node:child_process';
import { closeSync, constants, openSync, writeFileSync, writeSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { CSVS } from '../../src/olm/names.ts';
import { Child } from '../../src/sandbox/child.ts';
import { kubeconfigText } from '../../src/sandbox/control-plane.ts';
import { isolatedEnv } from '../../src/sandbox/controller-process.ts';
import { BUNDLE, listen, scratchDir } from '../support/cli.js';
import { at, useCluster } from '../support/cluster.js';

describe.runIf(process.platform === 'linux')('the controller', () => {
  const t = useCluster();

  function opened(path, flags) {
    const fd = openSync(path, flags);
    onTestFinished(() => closeSync(fd));
    return fd;
  }

  function fullPipe() {
    const path = join(scratchDir(), 'log');
    execFileSync('mkfifo', [path]);
    const fd = opened(path, constants.O_RDWR | constants.O_NONBLOCK);
    expect(() => {
      for (;;) writeSync(fd, Buffer.alloc(4096));
    }).toThrow('EAGAIN');
    return fd;
  }

  function kubeconfig(cluster, user) {
    const path = join(scratchDir(), 'config');
    writeFileSync(path, kubeconfigText({ 'certificate-authority': t.plane.caFile, ...cluster }, user));
    return path;
  }

  test.each([
    ['a full disk', () => opened('/dev/full', 'w')],
    ['a closed pipe', () => 'pipe'],
    ['a pipe that nobody reads', fullPipe],
  ])('copies, repairs and stops in good order with its log on %s', async (_, log) => {
    await t.scene();
    // A plugin shares the log, and must neither block on it nor make it block us.
    const script = `echo hello >&2; echo '{"status":{"token":"${t.plane.token}"}}'`;
    const file = kubeconfig({ server: t.plane.url }, { exec: { command: 'sh', args: ['-c', script] } });
    const controller = new Child(BUNDLE, ['run', '--kubeconfig', file, '--log-level=debug'], {
      env: isolatedEnv(),
      stdio: ['ignore', 'ignore', log()],
    });
    t.controllers.push(controller);
    controller.process.stderr?.destroy();
    const guard = () => controller.assertRunning();
    await t.converged({ guard });
    await t.admin.remove(CSVS, at('a'));
    await t.converged({ guard });
    expect(await controller.stop('SIGTERM')).toBe(0);
  });

  test('recovers alone after a time without file descriptors', async () => {
    const sockets = [];
    const relay = createServer((socket) => {
      const upstream = connect(new URL(t.plane.url).port, '127.0.0.1').on('error', () => socket.destroy());
      sockets.push(socket.on('close', () => upstream.destroy()));
      socket.pipe(upstream).pipe(socket);
    });
    const tokenFile = join(scratchDir(), 'token');
    writeFileSync(tokenFile, t.plane.token);
    await t.scene();
    const file = kubeconfig({ server: `https://127.0.0.1:${await listen(relay)}` }, { tokenFile });
    const controller = await t.start([], { kubeconfig: file });
    await t.converged();

    const limit = (soft) => execFileSync('prlimit', [`--pid=${controller.process.pid}`, `--nofile=${soft}:`]);
    limit(3);
    for (const socket of sockets) socket.destroy();
    await t.admin.remove(CSVS, at('a'));
    await controller.until('the shortage to be logged', () => controller.output.includes('EMFILE'));
    limit(1024);
    await t.converged({ guard: () => controller.assertRunning() });
    await controller.ready();
  });
});
