import Fastify from 'fastify';
import mercurius, { type IResolvers } from 'mercurius';
import { resolvers, typeDefs, visitorOf } from './shop.js';

const app = Fastify();
await app.register(mercurius, {
  schema: typeDefs,
  resolvers: resolvers as unknown as IResolvers,
  jit: 1,
  // Mercurius adds to the context, so each request needs one of its own.
  context: async ({ headers }) => ({ buyerId: (await visitorOf(headers.authorization)).buyerId }),
});
console.log(`listening on ${await app.listen({ host: '127.0.0.1', port: 0, backlog: 65_535 })}/graphql`);
