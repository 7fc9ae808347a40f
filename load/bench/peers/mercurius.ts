import Fastify from 'fastify';
import mercurius, { type IResolvers } from 'mercurius';
import { resolvers, subscriptions, typeDefs, visitorOf } from './shop.js';

/** Mercurius adds to the context, so each request needs one of its own. */
const contextOf = async (authorization?: string): Promise<object> => ({
  buyerId: (await visitorOf(authorization)).buyerId,
});

const app = Fastify();
await app.register(mercurius, {
  schema: typeDefs,
  resolvers: { ...resolvers, Subscription: subscriptions } as unknown as IResolvers,
  jit: 1,
  context: ({ headers }) => contextOf(headers.authorization),
  subscription: { fullWsTransport: true, onConnect: ({ payload }) => contextOf(payload?.authorization) },
});
console.log(`listening on ${await app.listen({ host: '127.0.0.1', port: 0, backlog: 65_535 })}/graphql`);
