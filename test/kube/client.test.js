import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Client } from '../../src/kube/client/client.ts';
import { ConfigError, ConnectionError, TimeoutError } from '../../src/kube/errors.ts';
import { listen } from '../support/cli.js';

const OK = 'HTTP/1.1 200 OK\r\n';
const sized = (body, fields = '') => `${OK}${fields}Content-Length: ${body.length}\r\n\r\n${body}`;
const closed = (socket) => socket.closed || once(socket, 'close');

describe('the client', () => {
  async function clientOf(server, { user = {}, timeoutMs = 60_000 } = {}) {
    const url = new URL(`http://127.0.0.1:${await listen(server)}`);
    const client = new Client({ server: url, cluster: {}, user }, { userAgent: 'test', timeoutMs });
    onTestFinished(() => client.close());
    return client;
  }

  /** Meets each GET with the next step: text to send, or a function of the socket. */
  async function scripted(steps, options) {
    const sockets = [];
    const server = createServer((socket) => {
      sockets.push(socket);
      socket.on('data', () => {
        const step = steps.shift();
        if (typeof step === 'string') socket.write(step);
        else step(socket);
      });
    });
    const client = await clientOf(server, options);
    return { client, sockets, get: (signal) => client.json({ path: '/', signal }) };
  }

  /** Node's own server, which answers with what it understood. */
  const mirror = () =>
    createHttpServer(async (request, response) => {
      const { method, url, headersDistinct: headers } = request;
      const body = Buffer.concat(await request.toArray()).toString();
      response.end(JSON.stringify({ method, url, headers, body }));
    });

  test('sends a request that Node reads as meant', async () => {
    const user = { username: 'me', password: 'pw', as: 'zoë', 'as-groups': ['a', 'b'] };
    const client = await clientOf(mirror(), { user });
    const body = ['["é', Buffer.from('😀"]')];
    const seen = await client.json({ method: 'PUT', path: '/a%20b', query: { c: 'd &\r\n' }, body });
    expect(seen).toMatchObject({ method: 'PUT', url: '/a%20b?c=d+%26%0D%0A', body: '["é😀"]' });
    expect(seen.headers).toMatchObject({
      host: [client.server.host],
      authorization: [`Basic ${btoa('me:pw')}`],
      'impersonate-user': [Buffer.from('zoë').toString('latin1')],
      'impersonate-group': ['a', 'b'],
    });
  });

  test('keeps replies apart when many are under way', async () => {
    const client = await clientOf(mirror());
    const bodies = Array.from({ length: 20 }, (_, index) => `${index},`.repeat(40_000));
    const echo = async (text) => (await client.json({ method: 'POST', path: '/', body: [text] })).body;
    expect(await Promise.all(bodies.map(echo))).toEqual(bodies);
  });

  test('lets no path or credential add a line to the request', async () => {
    const client = await clientOf(mirror());
    await expect(client.json({ path: '/ HTTP/1.1\r\nA: b' })).rejects.toThrow('not an encoded path');
    const other = await clientOf(mirror(), { user: { token: 'one\r\ntwo: three' } });
    await expect(other.json({ path: '/' })).rejects.toThrow(ConfigError);
  });

  test('uses one connection for requests in turn, failures included', async () => {
    const { get, sockets } = await scripted([sized('1'), sized('no').replace('200', '503'), sized('2')]);
    expect(await get()).toBe(1);
    await expect(get()).rejects.toMatchObject({ code: 503 });
    expect([await get(), sockets.length]).toEqual([2, 1]);
  });

  test.each(['end', 'resetAndDestroy'])('sends again, once, if an idle connection meets %s', async (how) => {
    const drop = (socket) => socket[how]();
    const { get } = await scripted([sized('1'), drop, sized('2'), drop, drop]);
    expect([await get(), await get()]).toEqual([1, 2]);
    await expect(get()).rejects.toThrow(ConnectionError);
  });

  test('does not send again once the reply has begun', async () => {
    const { get, sockets } = await scripted([sized('1'), (socket) => socket.end(sized('123').slice(0, -1))]);
    await get();
    await expect(get()).rejects.toThrow(ConnectionError);
    expect(sockets).toHaveLength(1);
  });

  test('reads a reply without a length up to the close', async () => {
    const { get } = await scripted([(socket) => socket.end(`${OK}\r\n[1]`), sized('2')]);
    expect([await get(), await get()]).toEqual([[1], 2]);
  });

  test('never takes bytes that came unasked for a reply', async () => {
    const { get, sockets } = await scripted([sized('1'), sized('3')]);
    await get();
    sockets[0].write(sized('2'));
    // By the end of a whole exchange elsewhere, those bytes have been read.
    await (await clientOf(mirror())).json({ path: '/' });
    expect(await get()).toBe(3);
  });

  test('keeps the code of a failure whose body is too large to read', async () => {
    const { get } = await scripted([sized('x'.repeat(2 ** 21), 'Retry-After: 2\r\n').replace('200', '429')]);
    await expect(get()).rejects.toMatchObject({ code: 429, retryAfterMs: 2000 });
  });

  test('closes the connection of a request that times out', async () => {
    const server = createServer();
    const accepted = once(server, 'connection');
    const client = await clientOf(server, { timeoutMs: 100 });
    await expect(client.json({ path: '/' })).rejects.toThrow(TimeoutError);
    await closed((await accepted)[0].resume());
  });

  test('closes the connection of a request that is aborted, so its late reply answers no other', async () => {
    const aborter = new AbortController();
    const { get, sockets } = await scripted([() => aborter.abort(new Error('stop')), sized('2')]);
    await expect(get(aborter.signal)).rejects.toThrow('stop');
    await closed(sockets[0]);
    expect([await get(), sockets.length]).toEqual([2, 2]);
  });

  test('does not queue a request behind a body that the server refused and never read', async () => {
    const refuse = (socket) => socket.pause().write(sized('{}').replace('200', '413'));
    const { client, get } = await scripted([refuse, sized('2')]);
    const upload = client.json({ method: 'PUT', path: '/', body: [Buffer.alloc(2 ** 26)] });
    await expect(upload).rejects.toMatchObject({ code: 413 });
    expect(await get()).toBe(2);
  });

  test('fails the requests in flight when it is closed', async () => {
    const { client, get } = await scripted([() => client.close()]);
    await expect(get()).rejects.toThrow('the client was closed');
  });
});
