import { ApolloServer } from '@apollo/server';
import fastifyApollo from '@as-integrations/fastify';
import Fastify from 'fastify';
import { buildSchema, type GraphQLObjectType } from 'graphql';
import { useServer } from 'graphql-ws/use/ws';
import { WebSocketServer } from 'ws';
import { resolvers, subscriptions, typeDefs, type Visitor, visitorOf } from './shop.js';

const schema = buildSchema(typeDefs);
for (const [type, fields] of Object.entries(resolvers)) {
  for (const [name, resolve] of Object.entries(fields))
    Object.assign((schema.getType(type) as GraphQLObjectType).getFields()[name] as object, { resolve });
}
Object.assign(
  schema.getSubscriptionType()?.getFields().purchaseAccess as object,
  subscriptions.purchaseAccess,
);

const app = Fastify();
const apollo = new ApolloServer<Visitor>({ schema });
await apollo.start();
await app.register(fastifyApollo(apollo), { context: ({ headers }) => visitorOf(headers.authorization) });
useServer(
  { schema, context: ({ connectionParams }) => visitorOf(connectionParams?.authorization as string) },
  new WebSocketServer({ server: app.server, path: '/graphql' }),
);
console.log(`listening on ${await app.listen({ host: '127.0.0.1', port: 0, backlog: 65_535 })}/graphql`);
