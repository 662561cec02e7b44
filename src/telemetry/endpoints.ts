import { once } from 'node:events';
import { createServer, type Server } from 'node:http';

export interface BindAddress {
  /** Undefined for every interface. */
  host: string | undefined;
  port: number;
}

export interface Reply {
  code: number;
  body: string;
  contentType?: string;
}

export type Routes = Map<string, () => Reply | Promise<Reply>>;

export function probe(problem: string | undefined): Reply {
  return problem ? { code: 503, body: `${problem}\n` } : { code: 200, body: 'ok\n' };
}

export async function serve(address: BindAddress, routes: Routes): Promise<Server> {
  const server = createServer((request, response) => {
    const route =
      routes.get(request.url?.split('?')[0] ?? '') ?? (() => ({ code: 404, body: 'not found\n' }));
    void Promise.resolve()
      .then(route)
      .catch((error: unknown) => ({ code: 500, body: `${String(error)}\n` }))
      .then(({ code, body, contentType = 'text/plain; charset=utf-8' }: Reply) => {
        response.writeHead(code, { 'content-type': contentType }).end(body);
      });
  });
  await once(server.listen(address), 'listening');
  return server;
}
