// The build replaces this file with a copy of the library's code: see scripts/build.js.
export { getGraphQLRateLimiter } from 'graphql-rate-limit';
