export { Activity } from './activity.js';
export { ActivityResolver } from './activity-resolver.js';
export { findProblems } from './audit.js';
export { AuditResolver } from './audit-resolver.js';
