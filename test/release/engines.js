// Ways to build the Dockerfile and run the result under a pod's restrictions, on the host's network.
import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Child } from '../../src/sandbox/child.ts';
import { exec, ROOT } from '../support/cli.js';
import { lacks, output } from './tools.js';

const TAG = 'localhost/copied-csv-sync:image-test';
const TOKEN_PATH = '/var/run/secrets/kubernetes.io/serviceaccount';

const variables = (env) => Object.entries(env).map(([name, value]) => `${name}=${value}`);
const newId = () => `csv-sync-test-${randomBytes(4).toString('hex')}`;

/** CONTAINER_ENGINE if set, else the first that works. `dir` is for its storage. */
export async function findEngine(dir) {
  const wanted = process.env.CONTAINER_ENGINE;
  if (wanted) return wanted === 'buildah' ? buildah(dir) : dockerLike(wanted);
  for (const program of ['docker', 'podman']) {
    if ((await exec(program, ['info'])).code === 0) return dockerLike(program);
  }
  return buildah(dir);
}

function dockerLike(program) {
  return {
    async build() {
      await output(exec(program, ['build', '--tag', TAG, ROOT]));
      return JSON.parse(await output(exec(program, ['image', 'inspect', TAG])))[0].Config;
    },
    async start({ args, env, tokenDir, memoryBytes }) {
      const id = newId();
      const child = new Child(program, [
        ...['run', '--rm', '--name', id, '--network=host', '--read-only', '--cap-drop=ALL'],
        ...['--security-opt=no-new-privileges', `--memory=${memoryBytes}`],
        `--volume=${tokenDir}:${TOKEN_PATH}:ro,z`,
        ...variables(env).map((variable) => `--env=${variable}`),
        TAG,
        ...args,
      ]);
      return {
        child,
        exec: (...command) => exec(program, ['exec', id, ...command]),
        kill: (signal) => exec(program, ['kill', `--signal=${signal}`, id]).then(() => child.exited),
      };
    },
  };
}

/** Needs root, and no daemon or registry: the base image is a stand-in, and npm works from its cache. */
function buildah(dir) {
  if (lacks('buildah', 'runc', 'busybox'))
    throw new Error('install Docker or Podman, or else buildah, runc and busybox-static');
  const storage = ['--root', join(dir, 'storage'), '--runroot', join(dir, 'run'), '--storage-driver=vfs'];
  const run = async (...args) => (await output(exec('buildah', [...storage, ...args]))).trim();
  const runc = (...args) => ['--root', join(dir, 'runc'), ...args];
  let config;
  let rootfs;
  return {
    async build() {
      const base = await run('from', 'scratch');
      const fill = ['-ec', '. .ci/tools; .ci/stand-in-base "$0"', await run('mount', base)];
      await output(exec('bash', fill, { cwd: ROOT }));
      const npm = async (key) => (await output(exec('npm', ['config', 'get', key]))).trim();
      const env = variables({
        PATH: '/usr/local/bin:/usr/bin:/bin',
        npm_config_offline: true,
        npm_config_cache: '/npm-cache',
        // The cache's entries are keyed by it.
        npm_config_registry: await npm('registry'),
      });
      await run('config', ...env.map((variable) => `--env=${variable}`), base);
      await run('commit', base, /^FROM (node:\S+)/m.exec(readFileSync(join(ROOT, 'Dockerfile'), 'utf8'))[1]);
      const cache = `--volume=${await npm('cache')}:/npm-cache`;
      await run('build', '--isolation=chroot', '--pull-never', cache, '--tag', TAG, ROOT);
      rootfs = await run('mount', await run('from', '--pull-never', TAG));
      return (config = JSON.parse(await run('inspect', '--type=image', TAG)).OCIv1.config);
    },
    async start({ args, env, tokenDir, memoryBytes }) {
      const id = newId();
      const bundle = join(dir, id);
      mkdirSync(bundle);
      await output(exec('runc', ['spec', '--bundle', bundle]));
      const spec = JSON.parse(readFileSync(join(bundle, 'config.json'), 'utf8'));
      const [uid, gid] = config.User.split(':').map(Number);
      spec.root = { path: rootfs, readonly: true };
      Object.assign(spec.process, {
        terminal: false,
        user: { uid, gid },
        args: [...config.Entrypoint, ...args],
        env: [...config.Env, ...variables(env)],
        capabilities: {},
        noNewPrivileges: true,
      });
      spec.mounts.push({ destination: TOKEN_PATH, type: 'bind', source: tokenDir, options: ['bind', 'ro'] });
      spec.linux.namespaces = spec.linux.namespaces.filter(({ type }) => type !== 'network');
      spec.linux.resources.memory = { limit: memoryBytes };
      writeFileSync(join(bundle, 'config.json'), JSON.stringify(spec));
      const child = new Child('runc', runc('run', '--bundle', bundle, id));
      return {
        child,
        exec: (...command) => exec('runc', runc('exec', id, ...command)),
        kill: (signal) => exec('runc', runc('kill', id, signal)).then(() => child.exited),
      };
    },
  };
}
